"""Finds MeSH concepts in a stream of numbered tokens: the longest name at each place, left to right."""

import numpy as np
from numpy import int64, uint64
from numpy.typing import NDArray

from tcservice.text.concepts import ConceptIndex, word_units
from tcservice.text.features import Hits, Lexicon, phrase_words
from tcservice.text.machine import kernel
from tcservice.text.numbering import Column, Numbering, TermLists
from tcservice.text.pair_table import slot_of


class ConceptFinder:
    def __init__(self, numbering: Numbering, index: ConceptIndex, ancestor_depth: int) -> None:
        self._index = index
        self._depth = ancestor_depth
        # A concept's terms are looked up when it is first met, so that one short text is quick too.
        self._terms = TermLists(numbering)
        self._list_of = np.full(index.concept_at.max(initial=0) + 1, -1)

    def forget(self) -> None:
        self._unit_of = Column()

    def learn(self, new: Lexicon) -> None:
        self._unit_of.extend(word_units(new.words, self._index.word_numbers))

    def find(self, words: NDArray[np.int64]) -> list[Hits]:
        index = self._index
        tokens, units = phrase_words(self._unit_of.values, words)
        matches = np.empty((3, len(units)), np.int64)
        first_step = len(index.concept_at) - len(index.step_from)
        count = _match(units, index.steps.slots, index.concept_at, first_step, matches)
        concepts, first, last = matches[:, :count]
        terms, offsets = self._terms.expand(self._lists(concepts))
        return [Hits(terms, tokens.take(first), tokens.take(last), offsets)]

    def _lists(self, concepts: NDArray[np.int64]) -> NDArray[np.int64]:
        new = np.unique(concepts[self._list_of.take(concepts) < 0])
        self._list_of[new] = len(self._terms) + np.arange(len(new))
        self._terms.extend([self._index.terms_of(concept, self._depth) for concept in new.tolist()])
        return self._list_of.take(concepts)


@kernel
def _match(units: NDArray, steps: NDArray, concept_at: NDArray, first_step: int, matches: NDArray) -> int:
    """Writes each match's concept, first unit and last unit. Units end with a negative one."""
    count = start = 0
    while start < len(units):
        node, concept = units[uint64(start)], -1
        at = last = start
        while node >= 0:
            if concept_at[uint64(node)] >= 0:
                concept, last = int64(concept_at[uint64(node)]), at
            at += 1
            if units[uint64(at)] < 0:
                break
            step = steps[slot_of(steps, (node << 32) | units[uint64(at)]), 1]
            node = first_step + step if step >= 0 else -1
        matches[0, uint64(count)], matches[1, uint64(count)], matches[2, uint64(count)] = concept, start, last
        count += concept >= 0
        start = last + 1
    return count
