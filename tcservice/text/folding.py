"""Unicode folding: each character becomes lower-case letters, digits, ASCII punctuation or nothing."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from tcservice.text.machine import BLOCK
from tcservice.text.strings import copy_slices

_PADDING = 2 * BLOCK  # kernels read whole blocks, and so beyond the text's end

# Python's Unicode tables grow with each release, and a model's labels may not. So we know only the
# characters of Unicode 3.2, whose tables every Python carries, and these later ones, which all had been
# assigned before Python 3.11: modifier letters, sub- and superscripts, more accents, dashes and letters.
_FROZEN = unicodedata.ucd_3_2_0
_LATER = re.compile(
    "[\u0221\u0234-\u024f\u0350-\u035f\u03f7-\u03ff\u1d00-\u1dff\u1e9c-\u1e9f\u2064-\u2069\u2090-\u209c"
    "\u2150-\u2152\u2c60-\u2c7f\u2e17\U0001d4c1]"
)
_ACCENT = re.compile("[\u0300-\u036f\u1dc0-\u1dff\u20d0-\u20ea\ufe00-\ufe0f\ufe20-\ufe23]")
_IDEOGRAPH = re.compile("[\u3400-\u9fff\U00020000-\U0002a6d6]")

_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi omicron pi rho sigma sigma "
    "tau upsilon phi chi psi omega"
)
_SPELLED = {
    **{chr(ord("α") + at): name for at, name in enumerate(_GREEK.split())},
    # Look-alikes that typesetters put for Greek letters.
    **dict(
        zip("\u2206\u0251\u0263\u025b\u0138", ("delta", "alpha", "gamma", "epsilon", "kappa"), strict=True)
    ),
    # Letters that Unicode does not take apart.
    **dict(zip("æœøłđðþıħ", ("ae", "oe", "o", "l", "d", "d", "th", "i", "h"), strict=True)),
    **dict.fromkeys("\u2010\u2011\u2012\u2013\u2043\u2212\u02d7\u2e17\ufe63\uff0d", "-"),
    **dict.fromkeys("\u2018\u2019\u201b\u2032\u00b4\u02b9\u02bb\u02bc", "'"),
    "\u200b": " ",  # a zero-width space still parts words; the other invisible characters vanish
    "\u00ad": "",  # the soft hyphen, a dash in Unicode 3.2
    "\u00b7": ".",  # some journals' decimal point
    "\u3002": ". ",
}
# Outside German words, a sharp s is a beta typed on the wrong key: TGF-ß, IL-1ß.
_FALSE_SHARP_S = re.compile("ß(?<![a-zäöü\u0308]ß)")
_SHARP_S, _BETA = (int.from_bytes(letter.encode(), "little") for letter in "ßβ")


def fold_character(character: str) -> str:
    if character in _SPELLED:
        return _SPELLED[character]
    category = _category(character)
    if category in ("Cn", "So", "Sk"):  # else the trade mark sign would join its word as "tm"
        return " "
    plain = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", character).casefold())
    return "".join(map(_fold_plain, plain))


def _fold_plain(character: str) -> str:
    if character.isascii() or character in _SPELLED:
        return _SPELLED.get(character, character)
    category = _category(character)
    if category == "Cf" or _ACCENT.match(character):
        return ""
    if category == "Nd":
        return str(unicodedata.decimal(character, " "))
    if _IDEOGRAPH.match(character):  # written without spaces, so each counts as a word
        return f" {character} "
    return character if category[0] in "LM" else " "


def _category(character: str) -> str:
    return unicodedata.category(character) if _LATER.match(character) else _FROZEN.category(character)


def _with_betas(text: str) -> str:
    return _FALSE_SHARP_S.sub("β", text)


def origins(text: str) -> NDArray[np.int64]:
    """For each byte of the folded text, the position of its character; then the text's length."""
    widths = [1 if each.isascii() else len(fold_character(each).encode()) for each in _with_betas(text)]
    return np.repeat(np.arange(len(text) + 1), [*widths, 1])


def fold(texts: Sequence[str]) -> tuple[NDArray[np.uint8], NDArray[np.int64]]:
    """The texts as padded UTF-8 with a NUL after each, and where those NULs are. ASCII is left as it is."""
    try:
        encoded = list(map(str.encode, texts))
    except UnicodeEncodeError:  # a lone surrogate
        encoded = [text.encode("utf-8", "surrogatepass") for text in texts]
    ends = np.cumsum(np.fromiter(map(len, encoded), np.int64, len(encoded)) + 1) - 1
    encoded.append(bytes(_PADDING))
    joined = bytearray(1).join(encoded)
    text = np.frombuffer(joined, np.uint8)
    return (text, ends) if joined.isascii() else _fold_beyond_ascii(text, ends)


def _fold_beyond_ascii(text: NDArray, ends: NDArray) -> tuple[NDArray[np.uint8], NDArray[np.int64]]:
    """Python folds each distinct character once, and the results are copied into place."""
    places = np.flatnonzero(text >= 0xC0)
    lead = text[places]
    widths = 2 + (lead >= 0xE0).astype(np.int64) + (lead >= 0xF0)
    # Each character's UTF-8 bytes as one number.
    packed = np.ndarray(len(text) - 3, "<u4", text.data, strides=(1,))[places] & ((1 << 8 * widths) - 1)
    for at in np.flatnonzero(packed == _SHARP_S):
        context = text[max(places[at] - 2, 0) : places[at] + 2].tobytes().decode(errors="ignore")
        packed[at] = _BETA if _with_betas(context).endswith("β") else _SHARP_S
    distinct, which = np.unique(packed, return_inverse=True)
    folded = list(map(_fold_packed, distinct.tolist()))
    offsets = np.cumsum([0, *map(len, folded)])
    lengths = np.diff(offsets)[which]
    growth = np.concatenate([[0], np.cumsum(lengths - widths)])
    result = np.empty(len(text) + growth[-1], np.uint8)
    between = np.concatenate([[0], places + widths])
    copy_slices(result, between + growth, text, between, np.append(places, len(text)) - between)
    pool = np.frombuffer(bytearray().join(folded), np.uint8)
    copy_slices(result, places + growth[:-1], pool, offsets[which], lengths)
    return result, ends + growth[np.searchsorted(places, ends)]


@lru_cache(maxsize=1 << 16)
def _fold_packed(packed: int) -> bytes:
    encoded = packed.to_bytes(4, "little").rstrip(b"\0")
    return fold_character(encoded.decode("utf-8", "surrogatepass")).encode()
