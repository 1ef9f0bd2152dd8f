"""NLM's file names and checksum files."""

import hashlib
import re
from collections.abc import Collection, Iterable
from itertools import pairwise
from typing import Any, BinaryIO, cast

PER_YEAR = 100_000

_NLM_NAME = re.compile(r"(?:pubmed|medline)(\d\d)n(\d{4,5})(?!\d)", re.IGNORECASE)
# NLM writes `MD5(name)= hex`; a mirror may have run md5sum, which writes `hex  name`.
_CHECKSUM = re.compile(r"\s*(?:MD5 ?\(.*\) ?= ?)?([0-9a-f]{32})(?:\s|$)", re.IGNORECASE)


def nlm_file(name: str) -> int | None:
    """A number that sorts NLM's files by year and then by their own number; None for any other name."""
    match = _NLM_NAME.match(name.rpartition("/")[2])
    return (2000 + int(match[1])) * PER_YEAR + int(match[2]) if match else None


def name_of(number: int) -> str:
    return f"pubmed{number // PER_YEAR % 100:02}n{number % PER_YEAR:04}"


def feed_files(names: Iterable[str]) -> list[str]:
    """The data files among a directory's names, in NLM's order. Hidden and partial copies are not."""
    kept = {name for name in names if name.lower().endswith((".xml", ".xml.gz")) and name[0] != "."}
    return sorted(kept, key=lambda name: (nlm_file(name) or 1 << 31, name))


def checksum_in(sidecar: str) -> str | None:
    match = _CHECKSUM.match(sidecar.lstrip("\ufeff"))
    return match[1].lower() if match else None


def md5_of(file: BinaryIO) -> str:
    file.seek(0)
    return hashlib.file_digest(cast(Any, file), lambda: hashlib.md5(usedforsecurity=False)).hexdigest()


def gaps(numbers: Collection[int]) -> list[str]:
    """The runs of files that are missing between the first and the last of the latest year."""
    year = max(numbers, default=0) // PER_YEAR
    ordered = sorted({number for number in numbers if number // PER_YEAR == year})
    holes = [(low + 1, high - 1) for low, high in pairwise(ordered) if high > low + 1]
    return [name_of(low) if low == high else f"{name_of(low)} to {name_of(high)}" for low, high in holes]
