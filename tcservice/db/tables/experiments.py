"""Experiments: their cells, responses, timings and stored analyses."""

from typing import Any

from sqlalchemy import (
    BigInteger,
    CheckConstraint,
    Column,
    Float,
    ForeignKey,
    ForeignKeyConstraint,
    Integer,
    Table,
    Text,
)
from sqlalchemy.dialects.postgresql import ARRAY, JSONB

from tcservice.db.tables.base import identity, metadata, now, owner, strings


def _required(kind: Any, *names: str) -> list[Column[Any]]:
    return [Column(name, kind, nullable=False) for name in names]


def _analysis_key() -> list[Column[Any]]:
    names = ("response", "method", "term")
    return [
        owner("experiment_id", "experiments", primary_key=True),
        *(Column(n, Text, primary_key=True) for n in names),
    ]


experiments = Table(
    "experiments",
    metadata,
    identity(),
    Column("name", Text, nullable=False, unique=True),
    Column("design", JSONB, nullable=False),
    Column("job_id", ForeignKey("jobs.id", ondelete="SET NULL")),  # the latest run or resumption
    now("created_at"),
)

# By name, with no foreign key: results outlive their corpus.
experiment_corpora = Table(
    "experiment_corpora",
    metadata,
    owner("experiment_id", "experiments", primary_key=True),
    Column("corpus", Text, primary_key=True),
    Column("measured_on", Text, nullable=False),
    Column("fingerprint", Text),  # of the documents, labels and MeSH, from the first run on
    CheckConstraint("measured_on IN ('test', 'cross-validation', 'folds')", name="measured_on"),
)

experiment_cells = Table(
    "experiment_cells",
    metadata,
    owner("experiment_id", "experiments", primary_key=True),
    Column("cell", Integer, primary_key=True),
    Column("corpus", Text, nullable=False),
    *_required(Integer, "replicate", "run"),
    Column("fold", Integer),
    *_required(JSONB, "factors", "recipe"),
    Column("state", Text, nullable=False, server_default="pending"),
    Column("error", Text),
    Column("averages", JSONB),
    strings("notes"),
    CheckConstraint("state IN ('pending', 'done', 'failed')", name="state"),
)

experiment_results = Table(
    "experiment_results",
    metadata,
    Column("experiment_id", Integer, primary_key=True),
    Column("cell", Integer, primary_key=True),
    Column("category", Text, primary_key=True),
    *_required(Integer, "tp", "fp", "fn", "tn", "terms"),
    Column("variance", Float),
    Column("measures", JSONB, nullable=False),
    strings("flags"),
    ForeignKeyConstraint(
        ["experiment_id", "cell"],
        ["experiment_cells.experiment_id", "experiment_cells.cell"],
        ondelete="CASCADE",
    ),
)

experiment_timings = Table(
    "experiment_timings",
    metadata,
    owner("experiment_id", "experiments", primary_key=True),
    Column("job_id", BigInteger, primary_key=True),
    Column("cells", ARRAY(Integer), nullable=False),
    Column("fits", Integer, nullable=False),
    Column("worker", Text),
    *_required(Float, "seconds", "cpu_seconds"),
    now("finished_at"),
)

experiment_effects = Table(
    "experiment_effects",
    metadata,
    *_analysis_key(),
    Column("letters", Text, nullable=False),
    *_required(Float, "effect", "coef"),
    *(Column(name, Float) for name in ("se", "t", "p", "p_holm", "p_bh", "low", "high")),
    *_required(Integer, "df", "positive", "negative", "categories"),
    strings("aliases"),
)

experiment_anova = Table(
    "experiment_anova",
    metadata,
    *_analysis_key(),
    *_required(Integer, "df", "error_df"),
    *_required(Float, "sum_sq", "error_sum_sq"),
    *(Column(name, Float) for name in ("f", "p", "p_corrected", "p_holm", "p_bh")),
    strings("aliases"),
)
