"""Gives terms their numbers: from a fixed vocabulary, or in order of discovery."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import chain, count, repeat

import numpy as np
from numpy.typing import NDArray

from tcservice.text.counts import positions


class Numbering:
    def __init__(self, fixed: Sequence[str] | None = None) -> None:
        self.fixed = fixed
        self._numbers = defaultdict(count().__next__) if fixed is None else positions(fixed)

    def of(self, terms: Sequence[str]) -> NDArray[np.int64]:
        """Each term's number; -1 for a term outside a fixed vocabulary."""
        known = self._numbers
        numbers = map(known.__getitem__, terms) if self.fixed is None else map(known.get, terms, repeat(-1))
        return np.fromiter(numbers, np.int64, len(terms))

    def terms(self) -> Sequence[str]:
        return list(self._numbers) if self.fixed is None else self.fixed


class Column:
    """An array of numbers that grows at its end."""

    def __init__(self) -> None:
        self._room = np.empty(0, np.int32)
        self.values = self._room

    def extend(self, values: NDArray) -> None:
        size, longer = len(self.values), len(self.values) + len(values)
        if longer > len(self._room):
            self._room = np.empty(2 * longer, np.int32)
            self._room[:size] = self.values
        self._room[size:longer] = values
        self.values = self._room[:longer]


class TermLists:
    """For each of a growing row of things (words, concepts), the numbers of the terms that it yields."""

    def __init__(self, numbering: Numbering) -> None:
        self._numbering = numbering
        self._starts, self._lengths, self._terms = Column(), Column(), Column()

    def __len__(self) -> int:
        return len(self._starts.values)

    def extend(self, term_lists: Sequence[Sequence[str]]) -> None:
        numbers = self._numbering.of(list(chain.from_iterable(term_lists)))
        known = np.flatnonzero(numbers >= 0)
        offsets = np.searchsorted(known, np.cumsum([0, *map(len, term_lists)]))
        self._starts.extend(offsets[:-1] + len(self._terms.values))
        self._lengths.extend(np.diff(offsets))
        self._terms.extend(numbers[known])

    def expand(self, things: NDArray[np.int64]) -> tuple[NDArray[np.int32], NDArray[np.int64]]:
        """The things' terms in one array, in which thing i has offsets[i] : offsets[i + 1]."""
        lengths = self._lengths.values.take(things)
        offsets = np.zeros(len(things) + 1, np.int64)
        np.cumsum(lengths, out=offsets[1:])
        places = np.repeat(self._starts.values.take(things) - offsets[:-1], lengths)
        places += np.arange(len(places))
        return self._terms.values.take(places), offsets
