"""The steps by which records enter a corpus, whether they come from a file, another corpus or PubMed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from sqlalchemy import Connection

from tcservice.db import corpora, duplicates, merge, staging
from tcservice.db.duplicates import Unified
from tcservice.db.merge import Merged
from tcservice.records import Record
from tcservice.services import mesh_labels


@dataclass(frozen=True)
class Entered:
    counts: Merged
    unified: Unified


def enter_prepared(conn: Connection, corpus_id: int, nlm_file: int | None) -> Entered:
    """Call it under the corpus's lock."""
    counts = merge.merge(conn, corpus_id, nlm_file)
    merge.merge_labels(conn, corpus_id)
    mesh_labels.follow_merge(conn, corpus_id)
    unified = duplicates.unify(conn, corpus_id)
    return Entered(
        replace(counts, new=counts.new - unified.new, unchanged=counts.unchanged + unified.new), unified
    )


def add(conn: Connection, corpus_id: int, records: Sequence[Record]) -> list[int | None]:
    """Add the records, erasing nothing. Returns each one's document, or None for a repeated or deleted one."""
    # An id other than a PMID means nothing outside its corpus, so it must not overwrite its namesake here.
    foreign = [each if each.id_kind == "pmid" else replace(each, id_kind="local") for each in records]
    staging.stage(conn, [replace(each, complete=False) for each in foreign], None)
    merge.prepare(conn)
    corpora.lock(conn, corpus_id)
    enter_prepared(conn, corpus_id, None)
    places = merge.destinations(conn)
    merge.clear(conn)
    return [places.get(position) for position in range(len(records))]
