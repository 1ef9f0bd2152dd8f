"""Copies a file's records into temporary tables, from where `merge` takes them."""

import hashlib
import struct
from collections.abc import Iterable
from itertools import islice

from sqlalchemy import Connection

from tcservice.db import copy, sql
from tcservice.records import Deletion, Record

_BATCH_RECORDS = 1000
_LENGTH = struct.Struct(">i").pack
_NULL = _LENGTH(-1)
# The field count, then each fixed-width field after its length.
_FIXED = struct.Struct(">h ii ii ii i? i? i? i? i?").pack

_TABLES = """
CREATE TEMP TABLE incoming (
    position integer, version integer, year integer,
    is_pmid boolean, is_local boolean, complete boolean, deleted boolean, has_label_list boolean,
    doc_id text COLLATE "C", title text, abstract text, split text, doi text, journal text, first_author text,
    mesh text, indexing_method text
) WITH (toast_tuple_target = 8160) ON COMMIT DROP;
CREATE TEMP TABLE incoming_labels (position integer, category text, positive boolean) ON COMMIT DROP
"""


def stage(conn: Connection, items: Iterable[Record | Deletion], split: str | None) -> None:
    """Stage the items in order. `split` overrides theirs."""
    sql.execute(conn, _TABLES)
    numbered = enumerate(map(_as_record, items))
    while batch := list(islice(numbered, _BATCH_RECORDS)):
        rows = [_row(position, record, deleted, split) for position, (record, deleted) in batch]
        copy.copy_binary(conn, "incoming", rows)
        copy.copy_rows(conn, "incoming_labels", _labels((at, record) for at, (record, _) in batch))


def doc_id(record: Record) -> str:
    if record.id is None:
        return hashlib.sha256(f"{record.title}\n{record.abstract}".encode()).hexdigest()[:20]
    return record.id


def _as_record(item: Record | Deletion) -> tuple[Record, bool]:
    if isinstance(item, Deletion):
        return Record(item.pmid, id_kind="pmid", version=item.version, complete=True), True
    return item, False


def _row(position: int, record: Record, deleted: bool, split: str | None) -> bytes:
    """The same as `copy.binary_row` would give, at a third of the cost."""
    kind = None if record.id is None else record.id_kind
    flags = (
        1,
        kind == "pmid",
        1,
        kind == "local",
        1,
        record.complete,
        1,
        deleted,
        1,
        record.labels is not None,
    )
    year = record.year if record.year and 0 < record.year < 10_000 else 0
    parts = [_FIXED(17, 4, position, 4, record.version, 4, year, *flags)]
    for text in (
        doc_id(record),
        record.title,
        record.abstract,
        split or record.split,
        record.doi,
        record.journal,
        record.first_author,
        record.mesh,
        record.indexing_method,
    ):
        if text is None:
            parts.append(_NULL)
        else:
            data = text.encode()
            parts += (_LENGTH(len(data)), data)
    return b"".join(parts)


def _labels(records: Iterable[tuple[int, Record]]) -> Iterable[tuple[int, str, bool]]:
    for position, record in records:
        yield from ((position, category, True) for category in record.labels or ())
        yield from ((position, category, positive) for category, positive in record.marks)
