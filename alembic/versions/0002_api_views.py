"""The schema `api`: the views that SQL users may rely on."""

from alembic import op

revision = "0002"
down_revision = "0001"

CORPORA = """
CREATE VIEW api.documents AS
SELECT c.name AS corpus, d.doc_id, d.title, d.abstract, d.split,
       CASE WHEN d.is_pmid THEN d.doc_id END AS pmid, d.version, d.year, d.journal, d.first_author, d.doi,
       d.mesh IS NOT NULL AS indexed, d.indexing_method, d.change_number
FROM documents d JOIN corpora c ON c.id = d.corpus_id
WHERE NOT d.deleted;
COMMENT ON VIEW api.documents IS 'A current, undeleted document.';

CREATE VIEW api.document_mesh AS
SELECT c.name AS corpus, d.doc_id, nullif(h.f[1], '') AS descriptor_id, h.f[3] AS descriptor,
       h.f[2] = 'Y' AS descriptor_major, nullif(h.f[q.at], '') AS qualifier_id, h.f[q.at + 2] AS qualifier,
       h.f[q.at + 1] = 'Y' AS qualifier_major
FROM documents d JOIN corpora c ON c.id = d.corpus_id
CROSS JOIN LATERAL (SELECT string_to_array(line, '|') AS f FROM string_to_table(d.mesh, chr(10)) AS line) h
LEFT JOIN LATERAL generate_series(4, cardinality(h.f), 3) AS q(at) ON true
WHERE NOT d.deleted;
COMMENT ON VIEW api.document_mesh IS 'A MeSH heading of a document, once for each of its qualifiers.';

CREATE VIEW api.categories AS
SELECT c.name AS corpus, k.code AS category, k.name, k.mesh, k.keywords, k.mesh_rule IS NOT NULL AS from_mesh
FROM categories k JOIN corpora c ON c.id = k.corpus_id;
COMMENT ON VIEW api.categories IS 'A category of a corpus.';

-- One row for each document and category with a stated verdict: a judgement, else a file's, else MeSH's.
CREATE VIEW verdicts AS
SELECT document_id, category, positive, 'judgement' AS source FROM judgements
UNION ALL
SELECT document_id, category, positive, source FROM known_labels k
WHERE NOT EXISTS (SELECT FROM judgements j WHERE (j.document_id, j.category) = (k.document_id, k.category))
    AND (source = 'file' OR NOT EXISTS (
        SELECT FROM known_labels f
        WHERE (f.document_id, f.category, f.source) = (k.document_id, k.category, 'file')));

CREATE VIEW api.known_labels AS
SELECT c.name AS corpus, d.doc_id, v.category, v.source
FROM verdicts v JOIN documents d ON d.id = v.document_id JOIN corpora c ON c.id = d.corpus_id
WHERE v.positive AND NOT d.deleted;
COMMENT ON VIEW api.known_labels IS 'A known positive label, from a file, MeSH or a judgement.';

CREATE VIEW api.files AS
SELECT c.name AS corpus, f.name, f.md5, f.size, f.ingested_at, f.error, f.counts
FROM files f JOIN corpora c ON c.id = f.corpus_id;
COMMENT ON VIEW api.files IS 'A file that was ingested, or that failed with an error.';

CREATE VIEW api.mesh AS
SELECT r.year, nullif(d.id, '') AS descriptor_id, d.name, d.tree_numbers, d.entry_terms, d.scope_note
FROM mesh_descriptors d, mesh_release r;
COMMENT ON VIEW api.mesh IS 'A descriptor of the loaded MeSH.';
"""

MODELS = """
CREATE VIEW api.models AS
SELECT m.name AS model, m.version, c.name AS corpus, m.preset, m.documents,
       (SELECT count(*) FROM model_categories k WHERE k.model_id = m.id) AS categories,
       ARRAY(SELECT l.name FROM deployments p JOIN corpora l ON l.id = p.corpus_id
             WHERE p.model_id = m.id AND p.state = 'live' ORDER BY l.name) AS live_on,
       m.created_at, m.recipe, m.notes, m.fingerprint
FROM models m LEFT JOIN corpora c ON c.id = m.corpus_id;
COMMENT ON VIEW api.models IS 'A version of a model, with the corpus it was trained on and its full recipe.';

CREATE VIEW api.model_categories AS
SELECT m.name AS model, m.version, k.category, k.name, k.positives, k.negatives, k.variance, k.threshold,
       k.terms, k.flags
FROM model_categories k JOIN models m ON m.id = k.model_id;
COMMENT ON VIEW api.model_categories IS 'A category of a model: its examples, what was chosen, and warnings.';

CREATE VIEW api.deployments AS
SELECT m.name AS model, m.version, c.name AS corpus, p.state, p.since_year, p.promoted_at,
       c.change_number - p.reached AS changes_behind
FROM deployments p JOIN models m ON m.id = p.model_id JOIN corpora c ON c.id = p.corpus_id;
COMMENT ON VIEW api.deployments IS 'A version of a model on a corpus: live, or on standby with its labels kept.';

CREATE VIEW api.predictions AS
SELECT m.name AS model, m.version, c.name AS corpus, d.doc_id, r.category, r.probability, r.assigned,
       j.positive AS judgement
FROM predictions r
JOIN deployments p ON p.id = r.deployment_id AND p.state = 'live'
JOIN models m ON m.id = p.model_id
JOIN corpora c ON c.id = p.corpus_id
JOIN documents d ON d.id = r.document_id AND NOT d.deleted
LEFT JOIN judgements j ON j.document_id = r.document_id AND j.category = r.category;
COMMENT ON VIEW api.predictions IS 'A label from a live model, or a near miss with a probability of 0.1 or more.';

CREATE VIEW api.labels AS
SELECT model, version, corpus, doc_id, category, probability,
       CASE WHEN judgement THEN 'judgement' ELSE 'model' END AS source
FROM api.predictions
WHERE coalesce(judgement, assigned);
COMMENT ON VIEW api.labels IS 'A label from a live model, or a judgement that overrides it.';

CREATE VIEW api.label_status AS
SELECT p.model_name AS model, c.name AS corpus, d.doc_id,
       CASE WHEN d.title = '' AND d.abstract = '' THEN 'no text'
            WHEN d.change_number > p.reached THEN 'pending' ELSE 'labelled' END AS status, m.version
FROM deployments p
JOIN models m ON m.id = p.model_id
JOIN corpora c ON c.id = p.corpus_id
JOIN documents d ON d.corpus_id = p.corpus_id AND NOT d.deleted
WHERE p.state = 'live' AND (p.since_year IS NULL OR d.year IS NULL OR d.year >= p.since_year);
COMMENT ON VIEW api.label_status IS 'A document under a live model: labelled, pending or no text.';
"""

VECTORS = """
CREATE FUNCTION int32_at(data bytea, item bigint) RETURNS integer IMMUTABLE PARALLEL SAFE
RETURN (SELECT get_byte(b, 0) | (get_byte(b, 1) << 8) | (get_byte(b, 2) << 16) | (get_byte(b, 3) << 24)
        FROM substring(data FROM (4 * item + 1)::integer FOR 4) AS b);

CREATE FUNCTION float32_of(bits integer) RETURNS real IMMUTABLE PARALLEL SAFE
RETURN sign(bits) * ((bits & 8388607) | 8388608) * power(2::float8, ((bits >> 23) & 255) - 150);

CREATE VIEW api.vector_sets AS
SELECT s.id AS vector_set, c.name AS corpus, s.options, s.documents AS training_documents,
       s.statistics_of IS NOT NULL AS has_statistics, b.blocks, b.bytes, s.used_at
FROM vector_sets s JOIN corpora c ON c.id = s.corpus_id
CROSS JOIN LATERAL (
    SELECT count(*) AS blocks, sum(2::bigint * octet_length(counts) + octet_length(terms)) AS bytes
    FROM vector_blocks WHERE vector_set_id = s.id) b;
COMMENT ON VIEW api.vector_sets IS 'The count vectors of a corpus under one set of text options.';

CREATE VIEW api.terms AS
SELECT s.id AS vector_set, c.name AS corpus, t.term, t.documents AS df, t.occurrences,
       ln(s.documents::float8 / t.documents) AS idf
FROM terms t JOIN vector_sets s ON s.id = t.vector_set_id JOIN corpora c ON c.id = s.corpus_id;
COMMENT ON VIEW api.terms IS 'A term of the vocabulary, counted in the documents outside the test split.';

CREATE VIEW api.term_categories AS
SELECT s.id AS vector_set, c.name AS corpus, t.term, t.category, t.positives, t.negatives
FROM term_categories t JOIN vector_sets s ON s.id = t.vector_set_id JOIN corpora c ON c.id = s.corpus_id;
COMMENT ON VIEW api.term_categories IS
    'A term that a positive of a category has: how many training positives and negatives have it.';

CREATE VIEW api.vectors AS
SELECT s.id AS vector_set, c.name AS corpus, d.doc_id, e.term, e.count, 1 AS present,
       e.count * t.idf AS tfidf,
       CASE WHEN e.count > 0 THEN ln(e.count + 0.5) * t.idf END AS log_tfidf,
       CASE WHEN e.count > 0 THEN (1 + ln(e.count)) * t.idf END AS sublinear
FROM vector_sets s
JOIN corpora c ON c.id = s.corpus_id
JOIN documents d ON d.corpus_id = s.corpus_id AND NOT d.deleted
CROSS JOIN LATERAL (
    SELECT convert_from(substring(b.terms FROM int32_at(b.term_starts, i) + 1
               FOR int32_at(b.term_starts, i + 1) - int32_at(b.term_starts, i) - 1), 'UTF8') AS term,
           float32_of(int32_at(b.counts, at)) AS count
    FROM vector_blocks b, array_position(b.change_numbers, d.change_number) AS r,
         generate_series(int32_at(b.row_starts, r - 1), int32_at(b.row_starts, r) - 1) AS at,
         int32_at(b.term_indices, at) AS i
    WHERE b.vector_set_id = s.id AND b.number = (d.change_number - 1) / 10000 OFFSET 0) e
LEFT JOIN LATERAL (
    SELECT ln(s.documents::float8 / documents) AS idf FROM terms
    WHERE vector_set_id = s.id AND term = e.term OFFSET 0) t ON true;
COMMENT ON VIEW api.vectors IS 'A term of a document with its count and weights. Meant for a few documents at a time.';
"""

JOBS = """
CREATE VIEW api.jobs AS
SELECT id, kind, state, attempt, error, title, parent_id, priority, worker, activity,
       done / nullif(total, 0) AS progress, created_at, started_at, finished_at,
       round(extract(epoch FROM coalesce(finished_at, now()) - started_at), 1)::float8 AS seconds, result::jsonb
FROM jobs;
COMMENT ON VIEW api.jobs IS 'A job: queued, running or waiting for its children; then succeeded, failed or cancelled.';
"""


def upgrade() -> None:
    op.execute("CREATE SCHEMA api")
    for statements in (CORPORA, MODELS, VECTORS, JOBS):
        op.execute(statements)
