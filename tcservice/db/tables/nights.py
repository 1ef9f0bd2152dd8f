"""What each nightly batch did. It outlives the jobs, which are pruned."""

from sqlalchemy import BigInteger, Column, Float, Index, Integer, Table, Text

from tcservice.db.tables.base import counter, flag, metadata, now, owner, strings

nights = Table(
    "nights",
    metadata,
    Column("id", BigInteger, primary_key=True, autoincrement=False),  # that of its job
    owner("corpus_id", "corpora"),
    now("started_at"),
    now("finished_at"),
    counter("files"),
    counter("failed_files"),
    counter("new"),
    counter("revised"),
    counter("deleted"),
    counter("no_text"),
    strings("notices"),
    Column("error", Text),
    # Its new records are the corpus's documents with ids in this range. Change numbers would not do, as a
    # revision or a judgement takes a new one.
    Column("first_document", BigInteger),
    Column("last_document", BigInteger),
    Index(None, "corpus_id", "finished_at"),
)

night_labels = Table(
    "night_labels",
    metadata,
    owner("night_id", "nights", primary_key=True),
    Column("model", Text, primary_key=True),
    Column("category", Text, primary_key=True),
    Column("version", Integer, nullable=False),
    Column("documents", Integer, nullable=False),
    Column("labels", Integer, nullable=False),
    Column("usual_rate", Float),
    flag("shifted"),
)
