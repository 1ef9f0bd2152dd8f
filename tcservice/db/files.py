"""The ledger of ingested files."""

import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from sqlalchemy import Connection

from tcservice.db import sql

_NLM_NAME = re.compile(r"(?:pubmed|medline)(\d\d)n(\d{4,5})(?!\d)", re.IGNORECASE)


@dataclass(frozen=True)
class FileEntry:
    name: str
    md5: str  # the checksum that NLM publishes
    size: int
    options: Mapping[str, Any]  # how it was read
    stamp: str | None = None


def nlm_file(name: str) -> int | None:
    """A number that sorts NLM's files by year and then by their own number; None for any other name."""
    match = _NLM_NAME.match(name.rpartition("/")[2])
    return (2000 + int(match[1])) * 100_000 + int(match[2]) if match else None


def is_ingested(conn: Connection, corpus_id: int, entry: FileEntry) -> bool:
    """Whether this content went in before, read the same way and with the same standing."""
    query = """SELECT 1 FROM files WHERE corpus_id = :corpus AND md5 = :md5 AND error IS NULL
               AND options = CAST(:options AS jsonb) AND nlm_file IS NOT DISTINCT FROM :nlm_file"""
    params = {"md5": entry.md5, "options": sql.jsonb(entry.options), "nlm_file": nlm_file(entry.name)}
    return bool(sql.scalar(conn, query, corpus=corpus_id, **params))


def stamps(conn: Connection, corpus_id: int) -> dict[str, str | None]:
    """The stamp of each file that went in."""
    query = "SELECT name, stamp FROM files WHERE corpus_id = :corpus AND error IS NULL"
    return dict(sql.rows(conn, query, corpus=corpus_id))


def restamp(conn: Connection, corpus_id: int, entry: FileEntry) -> None:
    statement = "UPDATE files SET stamp = :stamp WHERE corpus_id = :corpus AND name = :name AND md5 = :md5"
    sql.execute(conn, statement, corpus=corpus_id, name=entry.name, md5=entry.md5, stamp=entry.stamp)


def record(
    conn: Connection,
    corpus_id: int,
    entry: FileEntry,
    counts: Mapping[str, int] | None = None,
    error: str | None = None,
) -> None:
    """Enter a file in the ledger, in place of any with its name and of other readings of its content."""
    sql.execute(
        conn,
        """DELETE FROM files WHERE corpus_id = :corpus AND md5 = :md5 AND options <> CAST(:options AS jsonb);
           INSERT INTO files (corpus_id, name, md5, size, stamp, nlm_file, options, counts, error)
           VALUES (:corpus, :name, :md5, :size, :stamp, :nlm_file, :options, :counts, :error)
           ON CONFLICT (corpus_id, name) DO UPDATE SET md5 = :md5, size = :size, stamp = :stamp,
               options = :options, counts = :counts, error = :error, ingested_at = now()""",
        **(asdict(entry) | {"options": sql.jsonb(entry.options)}),
        corpus=corpus_id,
        nlm_file=nlm_file(entry.name),
        counts=sql.jsonb(counts),
        error=sql.storable(error),
    )
