"""What became of an export's duplicates and unreadable rows."""

from sqlalchemy import Column, Index, Integer, Table, Text

from tcservice.db.tables.base import metadata, owner

# The first document stays as a deleted row, so that files and sheets that use its id still find the second.
merged_documents = Table(
    "merged_documents",
    metadata,
    owner("document_id", "documents", primary_key=True),
    owner("into_id", "documents"),
    Index(None, "into_id"),
)

rejects = Table(
    "rejects",
    metadata,
    owner("job_id", "jobs", primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("source", Text, nullable=False),
    Column("line", Integer, nullable=False),
    Column("reason", Text, nullable=False),
    Column("raw", Text, nullable=False),
)
