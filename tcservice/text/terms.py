"""How terms are spelled. No word holds a space or a colon, so a term's kind shows in its string."""

from enum import StrEnum

CHARS = "chars:"
CONCEPT = "mesh:"
ANCESTOR = "tree:"
GIVEN = "feature:"
WORD_EDGE = "_"


class Kind(StrEnum):
    WORD = "word"  # il-2
    NGRAM = "ngram"  # lung cancer
    CHARS = "chars"  # chars:_card
    CONCEPT = "concept"  # mesh:D008175
    ANCESTOR = "ancestor"  # tree:C04.588
    GIVEN = "given"  # feature:17


_BY_PREFIX = {CHARS: Kind.CHARS, CONCEPT: Kind.CONCEPT, ANCESTOR: Kind.ANCESTOR, GIVEN: Kind.GIVEN}


def kind_of(term: str) -> Kind:
    if prefix := term[: term.find(":") + 1]:
        return _BY_PREFIX[prefix]
    return Kind.NGRAM if " " in term else Kind.WORD
