"""Finders of words, word n-grams and character n-grams in a stream of numbered tokens.

A finder studies each distinct word once, in `learn`, and keeps the outcome in arrays. So `find` does no
Python work per token, whatever the options.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Protocol

import numpy as np
import Stemmer
from numpy.typing import NDArray

from tcservice.text.numbering import Column, Numbering, TermLists
from tcservice.text.options import TextOptions
from tcservice.text.pair_table import PairTable, halves, pair_keys
from tcservice.text.tally import Occurrences
from tcservice.text.terms import CHARS, WORD_EDGE
from tcservice.text.word_table import NewWords

# What a token is to a phrase, when it is not one of its words.
BREAK = -1
SKIP = -2


@dataclass(frozen=True, eq=False)
class Hits:
    """Places in the token stream, and the terms found there."""

    terms: NDArray[np.int32]  # -1 stands for none
    first: NDArray[np.int64] | None = None  # each place's first and last token; None when a place is a token
    last: NDArray[np.int64] | None = None
    offsets: NDArray[np.int64] | None = None  # into `terms`, by place; None when each place has one term

    def by_text(self, token_bounds: NDArray[np.int64]) -> Occurrences:
        bounds = token_bounds if self.first is None else np.searchsorted(self.first, token_bounds)
        return Occurrences(self.terms, bounds if self.offsets is None else self.offsets[bounds])

    def places(self) -> Iterator[tuple[int, int, int]]:
        """Each occurrence's term, first token and last token."""
        place = np.arange(len(self.terms))
        if self.offsets is not None:
            place = np.searchsorted(self.offsets, place, side="right") - 1
        first, last = (place if tokens is None else tokens[place] for tokens in (self.first, self.last))
        found = zip(self.terms.tolist(), first.tolist(), last.tolist(), strict=True)
        return (each for each in found if each[0] >= 0)


@dataclass(frozen=True, eq=False)
class Lexicon:
    """New words, and what the options make of them."""

    words: NewWords
    is_content: NDArray[np.bool_]  # neither punctuation, a number nor a stop word
    forms: list[str]  # the term of each content word

    @classmethod
    def of(cls, words: NewWords, options: TextOptions) -> "Lexicon":
        strings = words.strings
        stopped = np.fromiter(map(options.stop_words.__contains__, strings), bool, len(strings))
        is_content = words.has_letter & ~stopped
        forms = list(compress(strings, is_content.tolist()))
        return cls(words, is_content, _stems(forms) if options.stem else forms)


def _stems(words: list[str]) -> list[str]:
    stems = Stemmer.Stemmer("porter", 0).stemWords(words)
    # As in Porter's own programs, the shortest words stay whole: "s" would vanish and "ms" become "m".
    return [stem if len(word) > 2 else word for word, stem in zip(words, stems, strict=True)]


class Finder(Protocol):
    def forget(self) -> None:
        """Starts on a new word table. Called before anything else."""

    def learn(self, new: Lexicon) -> None: ...

    def find(self, words: NDArray[np.int64]) -> list[Hits]: ...


class WordFinder:
    def __init__(self, numbering: Numbering) -> None:
        self._numbering = numbering

    def forget(self) -> None:
        self._terms = Column()

    def learn(self, new: Lexicon) -> None:
        terms = np.full(len(new.is_content), -1)
        terms[new.is_content] = self._numbering.of(new.forms)
        self._terms.extend(terms)

    def find(self, words: NDArray[np.int64]) -> list[Hits]:
        return [Hits(self._terms.values.take(words))]


class NgramFinder:
    """Runs of two or more parts. They pass over stop words and numbers, and end at punctuation.

    An n-gram is numbered as the pair of its first n - 1 words' number and its last word's, in a table for
    each n.
    """

    def __init__(self, numbering: Numbering, shortest: int, longest: int) -> None:
        self._numbering = numbering
        self._shortest = shortest
        self._tables = {length: PairTable() for length in range(2, longest + 1)}
        self._terms = {length: Column() for length in self._tables}
        self._units = Numbering()
        self._spelled: dict[int, list[str]] = {length: [] for length in self._tables}
        if numbering.fixed is not None:
            self._load(numbering.fixed)

    def _load(self, vocabulary: Sequence[str]) -> None:
        lengths = np.array([0 if ":" in term else term.count(" ") + 1 for term in vocabulary], np.int64)
        wanted = (lengths >= self._shortest) & (lengths <= max(self._tables))
        columns, lengths = np.flatnonzero(wanted), lengths[wanted]
        units = self._units.of(" ".join(compress(vocabulary, wanted.tolist())).split(" "))
        self._units = Numbering(self._units.terms())
        starts = np.cumsum(lengths) - lengths
        nodes = units[starts]
        for length, table in self._tables.items():
            going = lengths >= length
            columns, lengths, starts = columns[going], lengths[going], starts[going]
            nodes = table.add(pair_keys(nodes[going], units[starts + length - 1]))
            terms = np.full(table.size + 1, -1)  # the extra one answers for -1
            terms[nodes[lengths == length]] = columns[lengths == length]
            self._terms[length].extend(terms)

    def forget(self) -> None:
        self._unit_of = Column()

    def learn(self, new: Lexicon) -> None:
        units = np.where(new.words.is_pause, BREAK, SKIP)
        is_unit = new.is_content & ~new.words.is_compound
        units[is_unit] = self._units.of(list(compress(new.forms, is_unit[new.is_content].tolist())))
        self._unit_of.extend(units)

    def find(self, words: NDArray[np.int64]) -> list[Hits]:
        tokens, units = phrase_words(self._unit_of.values, words)
        nodes, found = units, []
        for length, table in self._tables.items():
            keys = pair_keys(nodes[:-1], units[length - 1 :])
            nodes = table.find(keys) if self._numbering.fixed is not None else self._discover(length, keys)
            if length >= self._shortest:
                places = np.flatnonzero(nodes >= 0)
                terms = self._terms[length].values.take(nodes.take(places))
                found.append(Hits(terms, tokens.take(places), tokens.take(places + (length - 1))))
        return found

    def _discover(self, length: int, keys: NDArray[np.int64]) -> NDArray[np.int64]:
        table = self._tables[length]
        known = table.size
        nodes = table.add(keys)
        new_keys = np.empty(table.size - known, np.int64)
        new_keys[nodes[nodes >= known] - known] = keys[nodes >= known]
        units = self._units.terms()
        shorter = self._spelled.get(length - 1, units)
        left, right = (half.tolist() for half in halves(new_keys))
        spelled = [f"{shorter[head]} {units[tail]}" for head, tail in zip(left, right, strict=True)]
        self._spelled[length] += spelled
        if length >= self._shortest:
            self._terms[length].extend(self._numbering.of(spelled))
        return nodes


def phrase_words(unit_of: NDArray, words: NDArray[np.int64]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The tokens that are not skipped, and what each is to a phrase."""
    units = unit_of.take(words)
    tokens = np.flatnonzero(units != SKIP)
    return tokens, units.take(tokens).astype(np.int64)


class CharFinder:
    """Character n-grams of each content part, unstemmed, with a mark at both of its ends."""

    def __init__(self, numbering: Numbering, shortest: int, longest: int) -> None:
        self._numbering = numbering
        self._shortest = shortest
        self._longest = longest

    def forget(self) -> None:
        self._grams = TermLists(self._numbering)

    def learn(self, new: Lexicon) -> None:
        wanted = zip(new.words.strings, (new.is_content & ~new.words.is_compound).tolist(), strict=True)
        self._grams.extend([self._grams_of(word) if is_wanted else () for word, is_wanted in wanted])

    def _grams_of(self, word: str) -> list[str]:
        marked = f"{WORD_EDGE}{word}{WORD_EDGE}"
        lengths = range(self._shortest, self._longest + 1)
        grams = [CHARS + marked[at : at + size] for size in lengths for at in range(len(marked) - size + 1)]
        return grams or [CHARS + marked]

    def find(self, words: NDArray[np.int64]) -> list[Hits]:
        terms, offsets = self._grams.expand(words)
        return [Hits(terms, offsets=offsets)]
