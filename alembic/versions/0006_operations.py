"""Nights, the yearly baseline, and MeSH that arrives for records already labelled."""

from alembic import op

revision = "0006"
down_revision = "0005"

TABLES = """
ALTER TABLE corpora ADD first_nlm_file INTEGER DEFAULT '0' NOT NULL;
ALTER TABLE documents ADD listed_year SMALLINT, ADD indexed_at TIMESTAMPTZ;
CREATE INDEX documents_corpus_id_indexed_at_idx ON documents (corpus_id, indexed_at) WHERE indexed_at IS NOT NULL;

CREATE TABLE nights (
    id BIGINT PRIMARY KEY,
    corpus_id INTEGER NOT NULL REFERENCES corpora (id) ON DELETE CASCADE,
    started_at TIMESTAMPTZ DEFAULT now() NOT NULL,
    finished_at TIMESTAMPTZ DEFAULT now() NOT NULL,
    files INTEGER DEFAULT '0' NOT NULL,
    failed_files INTEGER DEFAULT '0' NOT NULL,
    new INTEGER DEFAULT '0' NOT NULL,
    revised INTEGER DEFAULT '0' NOT NULL,
    deleted INTEGER DEFAULT '0' NOT NULL,
    no_text INTEGER DEFAULT '0' NOT NULL,
    notices TEXT[] DEFAULT '{}' NOT NULL,
    error TEXT
);
CREATE INDEX nights_corpus_id_finished_at_idx ON nights (corpus_id, finished_at);

CREATE TABLE night_labels (
    night_id BIGINT NOT NULL REFERENCES nights (id) ON DELETE CASCADE,
    model TEXT NOT NULL,
    category TEXT NOT NULL,
    version INTEGER NOT NULL,
    documents INTEGER NOT NULL,
    labels INTEGER NOT NULL,
    usual_rate FLOAT,
    shifted BOOLEAN DEFAULT 'false' NOT NULL,
    PRIMARY KEY (night_id, model, category)
);
"""

VIEWS = """
CREATE VIEW api.night_labels AS
SELECT n.id AS night, c.name AS corpus, n.finished_at, l.model, l.version, l.category, l.documents, l.labels,
       l.labels::float8 / nullif(l.documents, 0) AS rate, l.usual_rate, l.shifted
FROM night_labels l JOIN nights n ON n.id = l.night_id JOIN corpora c ON c.id = n.corpus_id;
COMMENT ON VIEW api.night_labels IS 'The labels that a live model gave a category in a night, and its usual rate.';

CREATE VIEW api.nights AS
SELECT n.id AS night, c.name AS corpus, n.started_at, n.finished_at,
       round(extract(epoch FROM n.finished_at - n.started_at), 1)::float8 AS seconds,
       n.error IS NULL AS succeeded, n.files, n.failed_files, n.new, n.revised, n.deleted, n.no_text,
       (SELECT jsonb_object_agg(model, counts) FROM (
            SELECT model, jsonb_object_agg(category, labels) AS counts FROM night_labels
            WHERE night_id = n.id GROUP BY model) per_model) AS labels,
       n.notices, n.error
FROM nights n JOIN corpora c ON c.id = n.corpus_id;
COMMENT ON VIEW api.nights IS 'A nightly batch that ran to its end. `night` is the id of its job.';

CREATE VIEW api.best_labels AS
SELECT l.model, l.version, l.corpus, l.doc_id, l.category, l.probability, l.source
FROM api.labels l
WHERE l.source = 'judgement' OR NOT EXISTS (
    SELECT FROM corpora c JOIN categories k ON k.corpus_id = c.id JOIN documents d ON d.corpus_id = c.id
    WHERE c.name = l.corpus AND k.code = l.category AND k.mesh_rule IS NOT NULL AND NOT k.mesh_pending
        AND d.doc_id = l.doc_id AND d.mesh IS NOT NULL)
UNION ALL
SELECT m.name, m.version, c.name, d.doc_id, k.code, r.probability, 'mesh'
FROM deployments p
JOIN models m ON m.id = p.model_id
JOIN corpora c ON c.id = p.corpus_id
JOIN model_categories mc ON mc.model_id = m.id
JOIN categories k ON k.corpus_id = c.id AND k.code = mc.category AND NOT k.mesh_pending
JOIN documents d ON d.corpus_id = c.id AND NOT d.deleted
JOIN known_labels n ON n.document_id = d.id AND n.category = k.code AND n.source = 'mesh'
LEFT JOIN predictions r ON r.deployment_id = p.id AND r.document_id = d.id AND r.category = k.code
WHERE p.state = 'live'
    AND NOT EXISTS (SELECT FROM judgements j WHERE j.document_id = d.id AND j.category = k.code);
COMMENT ON VIEW api.best_labels IS 'As api.labels, but once a record is indexed its MeSH replaces the model''s guess.';
"""


def upgrade() -> None:
    op.execute(TABLES)
    op.execute(VIEWS)
