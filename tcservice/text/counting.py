"""Runs texts through the tokenizer and the finders, a cache-sized chunk at a time."""

from collections.abc import Iterator, Sequence
from threading import Lock

import numpy as np
from scipy.sparse import csr_array

from tcservice.text.concepts import ConceptIndex
from tcservice.text.counts import Counts, columns_of, move_columns, positions, stack
from tcservice.text.features import CharFinder, Finder, Hits, Lexicon, NgramFinder, WordFinder
from tcservice.text.given import count_given
from tcservice.text.matching import ConceptFinder
from tcservice.text.numbering import Numbering
from tcservice.text.options import TextOptions
from tcservice.text.splitting import Tokens, split
from tcservice.text.tally import Occurrences, Tally
from tcservice.text.word_table import WordTable

CHUNK_CHARACTERS = 400_000
# A counter remembers the words it has studied, and starts afresh beyond this many.
REMEMBERED_WORDS = 500_000


class Reader:
    """Finds the terms in texts and numbers them."""

    def __init__(self, options: TextOptions, concepts: ConceptIndex | None, numbering: Numbering) -> None:
        self._options = options
        self._finders = list(_finders(options, concepts, numbering))
        self._forget()

    def _forget(self) -> None:
        self._table = WordTable()
        for finder in self._finders:
            finder.forget()

    def read(self, texts: Sequence[str]) -> tuple[Tokens, list[Hits]]:
        if self._table.size > REMEMBERED_WORDS:
            self._forget()
        tokens = split(texts)
        words, new = self._table.add(tokens)
        if new.strings:
            lexicon = Lexicon.of(new, self._options)
            for finder in self._finders:
                finder.learn(lexicon)
        return tokens, [hits for finder in self._finders for hits in finder.find(words)]

    def occurrences(self, titles: Sequence[str], abstracts: Sequence[str]) -> Iterator[list[Occurrences]]:
        for texts in _chunks(titles if self._options.title_weight else [""] * len(titles), abstracts):
            tokens, found = self.read(texts)
            yield [hits.by_text(tokens.bounds) for hits in found]


def _finders(options: TextOptions, concepts: ConceptIndex | None, numbering: Numbering) -> Iterator[Finder]:
    shortest, longest = options.word_ngrams or (0, 0)
    if shortest == 1:
        yield WordFinder(numbering)
    if longest > 1:
        yield NgramFinder(numbering, max(shortest, 2), longest)
    if options.char_ngrams:
        yield CharFinder(numbering, *options.char_ngrams)
    if concepts is not None:
        yield ConceptFinder(numbering, concepts, options.ancestor_depth)


def _chunks(titles: Sequence[str], abstracts: Sequence[str]) -> Iterator[list[str]]:
    """Lists of a title, its abstract, the next title and so on."""
    texts = [""] * (2 * len(titles))
    texts[::2], texts[1::2] = titles, abstracts
    ends = np.cumsum(np.fromiter(map(len, texts), np.int64, len(texts)) + 1)[1::2]
    start = 0
    for end in [*(np.flatnonzero(np.diff(ends // CHUNK_CHARACTERS)) + 1).tolist(), len(titles)]:
        if end > start:
            yield texts[2 * start : 2 * end]
        start = end


def discover(
    options: TextOptions, concepts: ConceptIndex | None, titles: Sequence[str], abstracts: Sequence[str]
) -> Counts:
    """Counts over every term that the texts have."""
    if options.given:
        return count_given(abstracts)
    numbering = Numbering()
    chunks = list(Reader(options, concepts, numbering).occurrences(titles, abstracts))
    terms = numbering.terms()
    order = sorted(range(len(terms)), key=terms.__getitem__)
    columns = np.full(len(terms) + 1, -1, np.int32)  # the extra one answers for -1
    columns[order] = np.arange(len(terms))
    tally, rows = Tally(len(terms), options.title_weight), []
    while chunks:
        rows.append(tally.rows([Occurrences(columns.take(found), bounds) for found, bounds in chunks.pop(0)]))
    return Counts(list(map(terms.__getitem__, order)), stack(rows, len(terms)))


class Counter:
    """Counts over a fixed vocabulary. Keep one for many calls, as it gets faster with the words it meets."""

    def __init__(self, options: TextOptions, concepts: ConceptIndex | None, terms: Sequence[str]) -> None:
        self._width = len(terms)
        self._given = positions(terms) if options.given else None
        self._reader = Reader(options, concepts, Numbering([] if options.given else terms))
        self._tally = Tally(len(terms), options.title_weight)
        self._lock = Lock()  # the kernels release the GIL and write to the tables

    def count(self, titles: Sequence[str], abstracts: Sequence[str]) -> csr_array:
        if self._given is not None:
            counts = count_given(abstracts)
            return move_columns(counts.matrix, columns_of(counts.terms, self._given), self._width)
        with self._lock:
            rows = [self._tally.rows(kinds) for kinds in self._reader.occurrences(titles, abstracts)]
        return stack(rows, self._width)
