"""Runs of EM and their rounds. A run has no model until it ends."""

from sqlalchemy import BigInteger, CheckConstraint, Column, Float, ForeignKey, Index, Integer, Table, Text
from sqlalchemy.dialects.postgresql import JSONB

from tcservice.db.tables.base import identity, metadata, now, owner

em_runs = Table(
    "em_runs",
    metadata,
    identity(big=True),
    Column("job_id", ForeignKey("jobs.id", ondelete="SET NULL"), unique=True),
    Column("model_id", ForeignKey("models.id", ondelete="CASCADE")),
    Column("name", Text, nullable=False),
    Column("started_from", Text),
    Column("pool", Text, nullable=False),
    Column("form", Text, nullable=False),
    *(
        Column(count, BigInteger, nullable=False)
        for count in ("pool_documents", "left_out_test", "left_out_training", "left_out_short")
    ),
    Column("kept_round", Integer),
    Column("stopped", Text),
    now("created_at"),
    CheckConstraint("stopped IN ('converged', 'no_improvement', 'round_cap')", name="stopped"),
    Index(None, "model_id"),
)

em_rounds = Table(
    "em_rounds",
    metadata,
    owner("run_id", "em_runs", primary_key=True),
    Column("round", Integer, primary_key=True),
    Column("documents", Integer, nullable=False),
    Column("labels_changed", Integer, nullable=False),
    Column("pseudo_positives", JSONB, nullable=False),  # by category
    Column("macro_ap", Float, nullable=False),
    Column("macro_break_even", Float, nullable=False),
    now("finished_at"),
)
