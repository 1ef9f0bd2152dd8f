"""Duplicates across exports, rejected rows, background documents, a night's new records, and judgements."""

from alembic import op

revision = "0007"
down_revision = "0006"

TABLES = """
-- What is left of a title or a name when case, accents, spaces and punctuation are set aside.
CREATE FUNCTION match_key(words text) RETURNS text IMMUTABLE STRICT PARALLEL SAFE
RETURN left(regexp_replace(lower(normalize(left(words, 400), NFKD) COLLATE "C"), '[^a-z0-9]+', '', 'g'), 200);

CREATE INDEX documents_doi_idx ON documents (doi) WHERE nlm_file IS NULL AND doi IS NOT NULL;
CREATE INDEX documents_title_key_idx ON documents (match_key(title))
    WHERE nlm_file IS NULL AND first_author IS NOT NULL AND year IS NOT NULL;
CREATE INDEX documents_matchable_idx ON documents (corpus_id)
    WHERE NOT is_pmid AND (doi IS NOT NULL OR first_author IS NOT NULL);
CREATE INDEX documents_unfilled_idx ON documents (corpus_id) WHERE is_pmid AND NOT complete AND abstract = '';

CREATE TABLE merged_documents (
    document_id BIGINT PRIMARY KEY REFERENCES documents (id) ON DELETE CASCADE,
    into_id BIGINT NOT NULL REFERENCES documents (id) ON DELETE CASCADE
);
CREATE INDEX merged_documents_into_id_idx ON merged_documents (into_id);

CREATE TABLE rejects (
    job_id BIGINT NOT NULL REFERENCES jobs (id) ON DELETE CASCADE,
    number INTEGER NOT NULL,
    source TEXT NOT NULL,
    line INTEGER NOT NULL,
    reason TEXT NOT NULL,
    raw TEXT NOT NULL,
    PRIMARY KEY (job_id, number)
);

ALTER TABLE known_labels DROP CONSTRAINT known_labels_source_check,
    ADD CONSTRAINT known_labels_source_check CHECK (source IN ('file', 'mesh', 'background'));
ALTER TABLE files ADD first_document BIGINT, ADD last_document BIGINT, ADD last_change BIGINT;
ALTER TABLE nights ADD first_document BIGINT, ADD last_document BIGINT;
"""

VIEWS = """
CREATE VIEW api.judgements AS
SELECT c.name AS corpus, d.doc_id, j.category, j.positive, j.judge, j.judged_at
FROM judgements j JOIN documents d ON d.id = j.document_id JOIN corpora c ON c.id = d.corpus_id
WHERE NOT d.deleted;
COMMENT ON VIEW api.judgements IS 'A person''s yes or no on a document and category, with who gave it and when.';

CREATE VIEW api.merged_documents AS
SELECT c.name AS corpus, d.doc_id, kept.doc_id AS merged_into
FROM merged_documents m JOIN documents d ON d.id = m.document_id JOIN documents kept ON kept.id = m.into_id
JOIN corpora c ON c.id = d.corpus_id;
COMMENT ON VIEW api.merged_documents IS 'The id of a record that proved to be another document of its corpus.';

CREATE VIEW api.rejects AS
SELECT j.parent_id AS job, r.source AS file, r.line, r.reason, r.raw AS content
FROM rejects r JOIN jobs j ON j.id = r.job_id;
COMMENT ON VIEW api.rejects IS 'A row that an ingest could not read. It is kept as long as its job.';

CREATE VIEW api.gaps AS
SELECT c.name AS corpus, d.doc_id, g.gap
FROM documents d JOIN corpora c ON c.id = d.corpus_id,
LATERAL (SELECT d.has_label_list OR EXISTS (SELECT FROM judgements WHERE document_id = d.id)
             OR EXISTS (SELECT FROM known_labels WHERE document_id = d.id AND source <> 'mesh') AS marked,
             d.title <> '' OR d.abstract <> '' AS has_text OFFSET 0) s,
LATERAL (VALUES ('title only', d.title <> '' AND d.abstract = ''),
                ('mark without a record', s.marked AND NOT s.has_text),
                ('record without a mark', s.has_text AND NOT s.marked AND NOT (d.mesh IS NOT NULL AND EXISTS (
                     SELECT FROM categories WHERE corpus_id = c.id AND mesh_rule IS NOT NULL)))) g(gap, holds)
WHERE NOT d.deleted AND g.holds;
COMMENT ON VIEW api.gaps IS 'What a document lacks: title only, mark without a record, or record without a mark.';
"""


def upgrade() -> None:
    op.execute(TABLES)
    op.execute(VIEWS)
