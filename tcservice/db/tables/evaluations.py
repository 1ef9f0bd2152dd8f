"""Evaluations of models. `measures` maps a measure's name to [value, low, high]."""

from sqlalchemy import CheckConstraint, Column, Float, ForeignKey, Integer, Table, Text, UniqueConstraint
from sqlalchemy.dialects.postgresql import JSONB

from tcservice.db.tables.base import identity, metadata, now, owner, strings

evaluations = Table(
    "evaluations",
    metadata,
    identity(big=True),
    owner("model_id", "models"),
    Column("corpus_id", ForeignKey("corpora.id", ondelete="SET NULL")),
    Column("basis", Text, nullable=False),
    Column("documents", Integer, nullable=False),
    Column("trained_on", Integer),  # how many of them; null where the training texts are not known
    Column("beta", Float, nullable=False),
    Column("measures", JSONB, nullable=False),
    strings("notices"),
    now("evaluated_at"),
    UniqueConstraint("model_id", "corpus_id", "basis"),
    CheckConstraint("basis IN ('test', 'all', 'cross-validation')", name="basis"),
)

evaluation_categories = Table(
    "evaluation_categories",
    metadata,
    owner("evaluation_id", "evaluations", primary_key=True),
    Column("category", Text, primary_key=True),
    *(Column(cell, Integer, nullable=False) for cell in ("tp", "fp", "fn", "tn")),
    Column("measures", JSONB, nullable=False),
)
