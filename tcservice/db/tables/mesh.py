"""The loaded MeSH. There is one at a time; models carry what they need of theirs."""

from sqlalchemy import Boolean, CheckConstraint, Column, Integer, Table, Text

from tcservice.db.tables.base import metadata, now, strings

mesh_release = Table(
    "mesh_release",
    metadata,
    Column("only_row", Boolean, primary_key=True, server_default="true"),
    Column("year", Integer),
    Column("source", Text, nullable=False),
    Column("fingerprint", Text, nullable=False),
    now("loaded_at"),
    CheckConstraint("only_row", name="only_row"),
)

mesh_descriptors = Table(
    "mesh_descriptors",
    metadata,
    Column("position", Integer, primary_key=True, autoincrement=False),
    Column("id", Text, nullable=False),
    Column("name", Text, nullable=False),
    strings("tree_numbers"),
    strings("entry_terms"),
    Column("scope_note", Text, nullable=False),
    Column("history_note", Text, nullable=False),
    strings("see_also"),
    strings("previous_indexing"),
)
