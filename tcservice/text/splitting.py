"""Finds the tokens of folded text.

A token is a *part* (a run of letters and digits), a *compound* (parts with their hyphens, decimal points and
plus signs; it follows its last part), a punctuation mark, or the empty token, which ends each text.

    "IL-2 in CD4+ cells, too"  ->  il  2  il-2  in  cd4  cd4+  cells  ,  too  (empty)
"""

from collections.abc import Sequence

import numpy as np
from numba import int64, uint64
from numpy.typing import NDArray

from tcservice.text.folding import fold
from tcservice.text.machine import BLOCK, kernel, lower_and_mark, lowest_bit
from tcservice.text.strings import Strings, check_size

# In bytes. A longer run is a DNA sequence or encoded data; it is dropped, as cutting it would merge terms.
LONGEST_WORD = 64

_SPACE, _PLUS, _HYPHEN, _POINT, _SLASH, _APOSTROPHE, _S = b" +-./'s"
_IS_DIGIT = np.isin(np.arange(256), list(b"0123456789"))
_IS_MARK = np.isin(np.arange(256), list(b".,;:!?"))


def split(texts: Sequence[str]) -> tuple[Strings, NDArray[np.int64]]:
    """The tokens, as slices of the folded text, of which text i has bounds[i] : bounds[i + 1]."""
    text, text_ends = fold(texts)
    check_size(len(text))
    edges = np.empty(len(text) + 4, np.int32)
    parts = _find_edges(text, edges) // 2
    # A part may bring a compound and a mark with it.
    starts, ends = np.empty((2, 3 * parts + len(texts)), np.int32)
    bounds = np.zeros(len(texts) + 1, np.int64)
    _find_tokens(text, edges, text_ends, starts, ends, bounds)
    return Strings(text, starts[: bounds[-1]], ends[: bounds[-1]]), bounds


@kernel
def _find_edges(text: NDArray, edges: NDArray) -> int:
    """Writes the start and end of each part, 64 bytes at a time and with no branch on the bytes."""
    count = 0
    carry = uint64(0)
    for block in range(len(text) // BLOCK):
        marks = lower_and_mark(text, block * BLOCK)
        changes = marks ^ ((marks << uint64(1)) | carry)
        carry = marks >> uint64(BLOCK - 1)
        while changes:
            edges[uint64(count)] = block * BLOCK + lowest_bit(changes)
            changes &= changes - uint64(1)
            count += 1
    for beyond in range(4):
        edges[count + beyond] = len(text) - 1
    return count


@kernel
def _find_tokens(
    text: NDArray, edges: NDArray, text_ends: NDArray, starts: NDArray, ends: NDArray, bounds: NDArray
) -> None:
    count = edge = 0
    for number in range(len(text_ends)):
        text_end = text_ends[number]
        compound = -1  # where the open compound starts
        while edges[uint64(edge)] < text_end:
            start = int64(edges[uint64(edge)])
            end = int64(edges[uint64(edge + 1)])
            following = int64(edges[uint64(edge + 2)])
            edge += 2
            starts[uint64(count)] = start
            ends[uint64(count)] = end if end - start <= LONGEST_WORD else start
            count += 1
            after = text[uint64(end)]
            if (after == _SPACE) & (following == end + 1) & (compound < 0):
                continue

            # Plus signs belong to the word in "CD4+CD25+" and "Na+/K+", not in "drug+diet" or "mean+/-SD".
            after_digit = _IS_DIGIT[text[uint64(end - 1)]]
            tail = end
            while text[uint64(tail)] == _PLUS:
                tail += 1
            link = text[uint64(tail)]
            if ((tail == following) & (not after_digit)) | (
                (link == _SLASH) & (text[uint64(tail + 1)] == _HYPHEN)
            ):
                tail = end
            decimal = (after == _POINT) & after_digit & _IS_DIGIT[text[uint64(following)]]
            compound = start if compound < 0 else compound
            if (following == tail + 1) & ((link == _HYPHEN) | decimal):
                continue
            if (tail - compound > end - start) & (tail - compound <= LONGEST_WORD):
                starts[uint64(count)] = compound
                ends[uint64(count)] = tail
                count += 1
            compound = -1

            if (after == _APOSTROPHE) & (text[uint64(end + 1)] == _S) & (edges[uint64(edge + 1)] == end + 2):
                edge += 2  # a possessive
                end += 2
                following = int64(edges[uint64(edge)])
            elif (after == _POINT) & (end - start == 1) & (not after_digit):
                continue  # an initial, as in "E. coli"
            if (following > end + 1) & (following < text_end):
                for at in range(end, following):
                    if _IS_MARK[text[uint64(at)]]:
                        starts[uint64(count)] = at
                        ends[uint64(count)] = at + 1
                        count += 1
                        break
        starts[uint64(count)] = ends[uint64(count)] = text_end
        count += 1
        bounds[number + 1] = count
