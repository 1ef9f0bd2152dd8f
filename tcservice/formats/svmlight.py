"""Reads SVMlight and LIBSVM files. A line's `index:value` pairs become the abstract of its record."""

import re
from collections.abc import Iterator

from tcservice.formats import fields
from tcservice.formats.decoding import Lines
from tcservice.formats.fields import FieldError
from tcservice.formats.spool import second_pass
from tcservice.records import Item, Notice, Record

DEFAULT_CATEGORY = "positive"

_NUMBER = r"[-+]?(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:[eE][-+]?[0-9]++)?"
PAIR = re.compile(rf"([0-9]{{1,9}}):({_NUMBER})")
_TARGET = re.compile(_NUMBER)
_VECTOR = re.compile(rf"[0-9]+:{_NUMBER}(?: [0-9]+:{_NUMBER})*+")
_LARGEST = 1e18  # can still be squared in float32


def is_vector(abstract: str) -> bool:
    """Whether a stored text came from this reader."""
    return bool(_VECTOR.fullmatch(abstract))


def read_svmlight(lines: Lines, category: str | None) -> Iterator[Item]:
    targets: set[tuple[str, ...]] = set()
    stem = re.split(r"[/\\]", lines.name)[-1][:100]
    with second_pass(_vectors(lines, targets)) as vectors:
        name = category or DEFAULT_CATEGORY
        # SVMlight writes 0 for a document with no label, where others write it for a negative one.
        signs = {("1",): (name,), ("-1",): (), ("0",): None if ("-1",) in targets else ()}
        binary = targets <= signs.keys()
        if targets == {("0",)}:
            signs["0",] = None
        for number, (target, pairs) in enumerate(vectors, 1):
            yield Record(f"{stem}:{number}", "", pairs, "local", labels=signs[target] if binary else target)
    zero = f", 0 is {'unlabelled' if signs['0',] is None else 'negative'}" * (("0",) in targets)
    meaning = f"a target of 1 is the category '{name}'{zero}" if binary else "each target is a category"
    yield Notice(f"{lines.name}: read as SVMlight vectors; {meaning}.")


def _vectors(lines: Lines, targets: set[tuple[str, ...]]) -> Iterator[tuple[tuple[str, ...], str]]:
    for line in lines:
        words = line.partition("#")[0].split()
        if not words:
            continue
        try:
            target = () if ":" in words[0] else tuple(dict.fromkeys(map(_label, words.pop(0).split(","))))
            pairs = _checked(words[1:] if words and re.fullmatch(r"qid:[0-9]+", words[0]) else words)
        except FieldError as error:
            raise lines.error(f"{error}. Correct the line.") from error
        targets.add(target)
        yield target, pairs


def _label(text: str) -> str:
    if not text:
        raise FieldError("the target has an empty label")
    if not _TARGET.fullmatch(text):
        return fields.label(text)
    if not float(text).is_integer():
        raise FieldError(f"the target {fields.quoted(text)} is not a class; regression is not supported")
    return fields.label(str(int(float(text))))


def _checked(words: list[str]) -> str:
    values: dict[int, str] = {}
    for word in words:
        found = PAIR.fullmatch(word)
        if not found or abs(float(found[2])) > _LARGEST:
            raise FieldError(f"{fields.quoted(word)} is not 'index:value' with a value within ±{_LARGEST:g}")
        if int(found[1]) in values:
            raise FieldError(f"the index {int(found[1])} comes twice")
        values[int(found[1])] = found[2]
    return " ".join(f"{index}:{value}" for index, value in sorted(values.items()))
