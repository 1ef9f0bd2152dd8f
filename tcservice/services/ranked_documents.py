"""Gives a ranking's documents their citations and deciding words, a batch at a time."""

from collections.abc import Iterable, Iterator

from sqlalchemy import Connection

from tcservice.db import citations, ranking
from tcservice.model.explain import Contribution
from tcservice.ranked import Ranked
from tcservice.records import Record
from tcservice.services.rank import Ranking, Scope

_BATCH = 500
_WORDS_FOR, _WORDS_AGAINST = 6, 3
_WEAKEST = 0.1  # of the strongest term's contribution


def described(conn: Connection, scope: Scope, found: Ranking) -> Iterator[Ranked]:
    for code, leaders in found.leaders.items():
        for start in range(0, len(leaders), _BATCH):
            batch = leaders[start : start + _BATCH].tolist()
            ids = [each[0] for each in batch]
            known = ranking.known(conn, ids, code, scope.row.corpus_id)
            for at, record in enumerate(citations.records(conn, ids)):
                document_id, _, probability, assigned = batch[at]
                terms = scope.model.explain(record.title, record.abstract, code).contributions
                floor = _WEAKEST * abs(terms[0].value) if terms else 0
                pro = _words(record, (each for each in terms if each.value > floor), _WORDS_FOR)
                con = _words(record, (each for each in terms if each.value < -floor), _WORDS_AGAINST)
                spans = tuple(sorted({span for each in pro.values() for span in each.spans}))
                verdicts = probability, assigned, known.get(document_id)
                yield Ranked(record, code, start + at + 1, *verdicts, tuple(pro), tuple(con), spans)


def _words(record: Record, terms: Iterable[Contribution], count: int) -> dict[str, Contribution]:
    """The strongest terms in the document's own words. A word, its pairs and its MeSH concept are listed once."""
    chosen: dict[str, Contribution] = {}
    seen: set[str] = set()
    for term in terms:
        field, start, end = term.spans[0] if term.spans else ("", 0, 0)
        words = (getattr(record, field)[start:end].lower() if field else term.display).split()
        if not seen.intersection(words):
            chosen[" ".join(words)] = term
            seen.update(words)
            if len(chosen) == count:
                break
    return chosen
