"""Count vectors in blocks, and the vocabulary and term statistics drawn from them."""

from sqlalchemy import BigInteger, Column, Float, Integer, LargeBinary, Table, Text, UniqueConstraint
from sqlalchemy.dialects.postgresql import ARRAY, JSONB

from tcservice.db.tables.base import identity, metadata, now, owner

vector_sets = Table(
    "vector_sets",
    metadata,
    identity(),
    owner("corpus_id", "corpora"),
    Column("analyzer", Text, nullable=False),  # its fingerprint
    Column("options", JSONB, nullable=False),
    Column("statistics_of", Text),  # fingerprint of the documents and labels that the term tables describe
    Column("documents", Integer),  # how many those were
    now("used_at"),
    UniqueConstraint("corpus_id", "analyzer"),
)

# A block holds the documents of one range of change numbers, as CSR arrays (little-endian, 4 bytes an
# item) over its own vocabulary. Blocks therefore never depend on each other, and a revision rewrites none.
vector_blocks = Table(
    "vector_blocks",
    metadata,
    owner("vector_set_id", "vector_sets", primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("reached", BigInteger, nullable=False),
    Column("change_numbers", ARRAY(BigInteger), nullable=False),
    Column("row_starts", LargeBinary, nullable=False),
    Column("term_indices", LargeBinary, nullable=False),
    Column("counts", LargeBinary, nullable=False),
    Column("term_starts", LargeBinary, nullable=False),
    Column("terms", LargeBinary, nullable=False),  # UTF-8, each ended by a NUL
)

# These two run to millions of rows, so they have no foreign keys.
terms = Table(
    "terms",
    metadata,
    Column("vector_set_id", Integer, primary_key=True),
    Column("term", Text(collation="C"), primary_key=True),
    Column("documents", Integer, nullable=False),
    Column("occurrences", Float, nullable=False),
)

term_categories = Table(
    "term_categories",
    metadata,
    Column("vector_set_id", Integer, primary_key=True),
    Column("term", Text(collation="C"), primary_key=True),
    Column("category", Text(collation="C"), primary_key=True),
    Column("positives", Integer, nullable=False),
    Column("negatives", Integer, nullable=False),
)
