"""The names and entry terms of a MeSH year as a trie of words, in arrays that a model can carry."""

import hashlib
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from tcservice.text.counts import positions
from tcservice.text.features import BREAK, SKIP, phrase_words
from tcservice.text.numbering import Numbering
from tcservice.text.pair_table import PairTable, halves, pair_keys
from tcservice.text.splitting import split
from tcservice.text.stop_words import ENGLISH
from tcservice.text.terms import ANCESTOR, CONCEPT
from tcservice.text.word_table import NewWords, WordTable
from tcservice.thesaurus import Descriptor, Thesaurus

# Names and text both go through these rules, so a result need not be a real word. Each looks back far
# enough to leave short words alone: AIDS is no plural of aid, nor four a spelling of for.
_VARIANTS = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"ies\n(?<=\w{6}\n)", "y\n"),  # arteries
        (r"es\n(?:(?<=sses\n)|(?<=[cs]hes\n)|(?<=xes\n)|(?<=ruses\n))", "\n"),  # abscesses, viruses
        (r"s\n(?<=\w{3}[^\Wsui]s\n)", "\n"),  # lungs, but not stenosis or fetus
        (r"ae(?=\w\w)", "e"),  # anaemia
        (r"oe(?=\w\w|a\n)", "e"),  # oedema, diarrhoea
        (r"our\n(?<=\w{6}\n)", "or\n"),  # tumour
    )
]
_built: WeakKeyDictionary[Thesaurus, "ConceptIndex"] = WeakKeyDictionary()


def match_forms(words: Sequence[str]) -> list[str]:
    """The words with regular plurals and British spellings levelled."""
    lines = "\n".join([*words, ""])
    for pattern, replacement in _VARIANTS:
        lines = pattern.sub(replacement, lines)
    return lines.split("\n")[:-1]


@dataclass(frozen=True, eq=False)
class ConceptIndex:
    """Node w < len(words) is the phrase of the one word w. Node len(words) + i follows from step i."""

    words: NDArray[np.uint8]  # lines of text, like the last three
    step_from: NDArray[np.int32]  # a node
    step_word: NDArray[np.int32]
    concept_at: NDArray[np.int32]  # by node: the concept that the phrase names, or -1
    keys: NDArray[np.uint8]  # by concept
    names: NDArray[np.uint8]
    tree_numbers: NDArray[np.uint8]  # separated by spaces

    @classmethod
    def build(cls, thesaurus: Thesaurus) -> "ConceptIndex":
        if thesaurus not in _built:
            descriptors = sorted(thesaurus.by_key.values(), key=lambda descriptor: descriptor.key)
            _built[thesaurus] = cls(
                *_trie(*_phrases(descriptors)),
                keys=_pack(each.key for each in descriptors),
                names=_pack(each.name for each in descriptors),
                tree_numbers=_pack(" ".join(sorted(each.tree_numbers)) for each in descriptors),
            )
        return _built[thesaurus]

    def to_arrays(self) -> dict[str, NDArray]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray]) -> "ConceptIndex":
        return cls(**{field.name: np.array(arrays[field.name]) for field in fields(cls)})

    @cached_property
    def fingerprint(self) -> str:
        digests = (hashlib.sha256(array.data).digest() for array in self.to_arrays().values())
        return hashlib.sha256(b"".join(digests)).hexdigest()

    @cached_property
    def word_numbers(self) -> Numbering:
        return Numbering(_unpack(self.words))

    @cached_property
    def steps(self) -> PairTable:
        table = PairTable()
        table.add(pair_keys(self.step_from.astype(np.int64), self.step_word.astype(np.int64)))
        return table

    def terms_of(self, concept: int, depth: int) -> list[str]:
        """The concept's own term, then those of its places in the top `depth` levels of the tree."""
        paths = [number.split(".")[:depth] for number in self._tree_numbers[concept].split()]
        places = {".".join(path[: level + 1]) for path in paths for level in range(len(path))}
        return [CONCEPT + self._keys[concept], *(ANCESTOR + place for place in sorted(places))]

    def name_of(self, term: str) -> str | None:
        """The name of the descriptor behind a concept or ancestor term."""
        concept = self._concept_of.get(term)
        return None if concept is None else self._names[concept]

    @cached_property
    def _concept_of(self) -> dict[str, int]:
        lines = enumerate(self._tree_numbers)
        places = {ANCESTOR + number: concept for concept, line in lines for number in line.split()}
        return positions([CONCEPT + key for key in self._keys]) | places

    @cached_property
    def _keys(self) -> list[str]:
        return _unpack(self.keys)

    @cached_property
    def _names(self) -> list[str]:
        return _unpack(self.names)

    @cached_property
    def _tree_numbers(self) -> list[str]:
        return _unpack(self.tree_numbers)


def _pack(lines: Iterable[str]) -> NDArray[np.uint8]:
    return np.frombuffer("".join(line.replace("\n", " ") + "\n" for line in lines).encode(), np.uint8)


def _unpack(packed: NDArray[np.uint8]) -> list[str]:
    return packed.tobytes().decode().split("\n")[:-1]


def _phrases(descriptors: Sequence[Descriptor]) -> tuple[list[str], NDArray[np.int64]]:
    """Every way to write each concept, and the concept. Of equal phrases the first wins, so names lead."""
    names = [list(_name_forms(each.name)) for each in descriptors]
    entries = [dict.fromkeys(map(_natural_order, each.entry_terms)) for each in descriptors]
    groups: list[Iterable[str]] = [*names, *entries]
    concepts = np.repeat(np.tile(np.arange(len(descriptors)), 2), [*map(len, names), *map(len, entries)])
    return [phrase for group in groups for phrase in group], concepts


def _name_forms(name: str) -> Iterator[str]:
    yield name
    if ", " in name:
        yield _natural_order(name)
        yield name.replace(", ", " ")  # diabetes mellitus type 2


def _natural_order(phrase: str) -> str:
    """Turns "Leukemia, Myeloid, Acute" into "Acute Myeloid Leukemia"."""
    return " ".join(phrase.split(", ")[::-1]) if ", " in phrase else phrase


def word_units(words: NewWords, numbering: Numbering) -> NDArray[np.int64]:
    """What each word is to a concept. Parts stand for their compound, so hyphens make no difference."""
    parts = np.flatnonzero(~words.is_compound).tolist()
    strings = [words.strings[at] for at in parts]
    units = np.full(len(words.strings), SKIP)
    units[parts] = numbering.of(match_forms(strings))
    if "" in strings:
        units[parts[strings.index("")]] = BREAK
    return units


def _trie(phrases: list[str], concepts: NDArray[np.int64]) -> tuple[NDArray, NDArray, NDArray, NDArray]:
    tokens = split(phrases)
    numbers, words = WordTable().add(tokens)
    numbering = Numbering()
    kept, units = phrase_words(word_units(words, numbering), numbers)
    bounds = np.searchsorted(kept, tokens.bounds)
    starts, lengths = bounds[:-1], np.diff(bounds) - 1  # less the empty token at the end
    whole = np.diff(np.searchsorted(np.flatnonzero(units == BREAK), bounds)) == 1  # no word was too long
    usable = whole & ((lengths > 1) | _stands_alone(words)[numbers[kept[starts]]])
    starts, lengths, concepts = starts[usable], lengths[usable], concepts[usable]

    vocabulary, table, nodes = numbering.terms(), PairTable(), units[starts]
    for depth in range(1, lengths.max(initial=0)):
        going = np.flatnonzero(lengths > depth)
        nodes[going] = len(vocabulary) + table.add(pair_keys(nodes[going], units[starts[going] + depth]))
    concept_at = np.full(len(vocabulary) + table.size, -1, np.int32)
    ends, first = np.unique(nodes, return_index=True)
    concept_at[ends] = concepts[first]
    step_from, step_word = halves(table.keys())
    return _pack(vocabulary), step_from.astype(np.int32), step_word.astype(np.int32), concept_at


def _stands_alone(words: NewWords) -> NDArray[np.bool_]:
    """Case is folded, so a name such as WHO or Mg would match a word that means something else."""
    return words.has_letter & np.array(
        [len(word) > 2 and word not in ENGLISH for word in words.strings], bool
    )
