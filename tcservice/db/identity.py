"""Decides which stored document a staged record is, by giving it that document's id or a free one."""

from sqlalchemy import Connection

from tcservice.db import corpora, sql

# `+ 0` leaves only the index that starts with doc_id. With the other one, which looks as good to the
# planner while a corpus is new, each look-up would read the whole corpus.
SAME_DOCUMENT = "d.doc_id = i.doc_id AND d.corpus_id + 0 = :corpus"

_HAS_TEXT = "(i.title <> '' OR i.abstract <> '')"
# An id that merely looks like a PMID is another document. A bare id with labels does refer to the PMID.
_GIVE_WAY = f"UPDATE incoming i SET doc_id = 'id:' || doc_id WHERE NOT is_pmid AND (is_local OR {_HAS_TEXT})"
_OTHER_TEXT = """(d.title <> '' OR d.abstract <> '')
    AND NOT (i.title <> '' AND i.title = d.title OR i.abstract <> '' AND i.abstract = d.abstract)"""


def separate_within_file(conn: Connection) -> None:
    sql.execute(conn, f"{_GIVE_WAY} AND doc_id IN (SELECT doc_id FROM incoming WHERE is_pmid)")


def separate_from_corpus(conn: Connection, corpus_id: int) -> None:
    """Keep apart records and documents that share an id by chance. Call it under the corpus's lock."""
    taken = f"EXISTS (SELECT FROM documents d WHERE {SAME_DOCUMENT} AND ({{}}))"
    clash = f"d.is_pmid OR d.is_local AND NOT i.is_local AND {_OTHER_TEXT}"
    sql.execute(conn, f"{_GIVE_WAY} AND {taken.format(clash)}", corpus=corpus_id)
    sql.execute(
        conn,
        f"""UPDATE incoming i SET doc_id = doc_id || '-' || left(md5(title || chr(10) || abstract), 8)
            WHERE is_local AND {_HAS_TEXT} AND {taken.format(_OTHER_TEXT)}""",
        corpus=corpus_id,
    )
    _free_pmids(conn, corpus_id)


def _free_pmids(conn: Connection, corpus_id: int) -> None:
    clashes = f"""SELECT d.id FROM incoming i JOIN documents d ON {SAME_DOCUMENT}
                  WHERE i.is_pmid AND NOT d.is_pmid AND (d.is_local OR d.title <> '' OR d.abstract <> '')"""
    if ids := sql.column(conn, clashes, corpus=corpus_id):
        sql.execute(
            conn,
            """UPDATE documents SET doc_id = 'id:' || doc_id, change_number = :base + n
               FROM unnest(:ids) WITH ORDINALITY AS clash(clash_id, n) WHERE id = clash_id""",
            ids=ids,
            base=corpora.take_change_numbers(conn, corpus_id, len(ids)),
        )
