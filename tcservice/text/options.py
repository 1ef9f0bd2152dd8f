"""Everything that decides which terms a text yields."""

from dataclasses import asdict, dataclass
from typing import Any, Self

from tcservice.errors import TcError, UsageError

# Stored models name their tokenizer, and their labels may never change. Whatever alters the terms of any
# text (folding, splitting, stemming, concept matching) needs a new number, with the old rules kept.
TOKENIZER_VERSION = 1

LONGEST_WORD_NGRAM = 5
LONGEST_CHAR_NGRAM = 10
# Counts are float32, which holds whole numbers exactly up to 2**24.
LARGEST_TITLE_WEIGHT = 100


@dataclass(frozen=True)
class TextOptions:
    word_ngrams: tuple[int, int] | None = (1, 1)  # shortest and longest; None for no word features
    char_ngrams: tuple[int, int] | None = None
    title_weight: int = 1  # how many times the title is counted; 0 leaves it out
    stem: bool = False
    stop_words: frozenset[str] = frozenset()  # as `stop_words.resolve` gives them
    concepts: bool = False
    ancestor_depth: int = 0  # levels of the MeSH tree, from the top, that a concept also counts for
    given: bool = False  # the abstract holds `index:value` pairs; the other options then have no effect
    tokenizer: int = TOKENIZER_VERSION

    def __post_init__(self) -> None:
        if self.tokenizer != TOKENIZER_VERSION:
            raise TcError(
                f"Tokenizer version {self.tokenizer} is unknown to this release, which has version "
                f"{TOKENIZER_VERSION}. Upgrade tcservice."
            )
        _check_range("Word n-grams", self.word_ngrams, LONGEST_WORD_NGRAM)
        _check_range("Character n-grams", self.char_ngrams, LONGEST_CHAR_NGRAM)
        if not 0 <= self.title_weight <= LARGEST_TITLE_WEIGHT:
            raise UsageError(
                f"The title weight must be 0 to {LARGEST_TITLE_WEIGHT}, not {self.title_weight}."
            )
        if self.ancestor_depth < 0:
            raise UsageError(f"The ancestor depth must be 0 or more, not {self.ancestor_depth}.")
        if not (self.word_ngrams or self.char_ngrams or self.concepts or self.given):
            raise UsageError("There would be no features. Turn on words, character n-grams or concepts.")

    def to_json(self) -> dict[str, Any]:
        values = asdict(self) | {"stop_words": sorted(self.stop_words)}
        return {key: list(value) if isinstance(value, tuple) else value for key, value in values.items()}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        values: dict[str, Any] = {
            key: tuple(value) if isinstance(value, list) else value for key, value in stored.items()
        }
        values["stop_words"] = frozenset(values["stop_words"])
        return cls(**values)


def _check_range(what: str, lengths: tuple[int, int] | None, longest: int) -> None:
    if lengths is not None and not 1 <= lengths[0] <= lengths[1] <= longest:
        raise UsageError(
            f"{what} cannot run from {lengths[0]} to {lengths[1]}. "
            f"Give lengths from 1 to {longest}, the shorter first."
        )
