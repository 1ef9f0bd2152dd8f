"""Sums the occurrences of terms into sparse rows with sorted columns."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numba import float32, uint64
from numpy.typing import NDArray
from scipy.sparse import csr_array

from tcservice.text.counts import as_csr
from tcservice.text.machine import kernel, lowest_bit


class Occurrences(NamedTuple):
    """Terms of one kind in a run of texts that are a title, its abstract, the next title and so on."""

    terms: NDArray[np.int32]  # -1 stands for none
    bounds: NDArray[np.int64]  # text i has terms[bounds[i] : bounds[i + 1]]


class Tally:
    def __init__(self, width: int, title_weight: int) -> None:
        self._width = width
        self._title_weight = title_weight
        # Cell j + 1 is column j, so that -1 needs no branch. A bit for each cell in use, and a bit for each
        # word of such bits, give a row's columns in order without a sort. All is zero between rows.
        self._cells = np.zeros(width + 1, np.float32)
        self._fine = np.zeros(width // 64 + 1, np.uint64)
        self._coarse = np.zeros(width // 64**2 + 1, np.uint64)

    def rows(self, kinds: Sequence[Occurrences]) -> csr_array:
        terms = kinds[0].terms if len(kinds) == 1 else np.concatenate([kind.terms for kind in kinds])
        shifts = np.cumsum([0, *(len(kind.terms) for kind in kinds[:-1])])
        bounds = np.stack([kind.bounds for kind in kinds]) + shifts[:, None]
        data, indices = np.empty(len(terms), np.float32), np.empty(len(terms), np.int32)
        indptr = np.zeros(bounds.shape[1] // 2 + 1, np.int32)
        _sum(terms, bounds, self._title_weight, self._cells, self._fine, self._coarse, data, indices, indptr)
        return as_csr(data[: indptr[-1]], indices[: indptr[-1]], indptr, self._width)


@kernel
def _sum(
    terms: NDArray,
    bounds: NDArray,
    title_weight: int,
    cells: NDArray,
    fine: NDArray,
    coarse: NDArray,
    data: NDArray,
    indices: NDArray,
    indptr: NDArray,
) -> None:
    one, six, low_six = uint64(1), uint64(6), uint64(63)
    count = 0
    for row in range(len(indptr) - 1):
        for kind in range(len(bounds)):
            abstract = bounds[kind, 2 * row + 1]
            for at in range(bounds[kind, 2 * row], bounds[kind, 2 * row + 2]):
                cell = uint64(terms[uint64(at)] + 1)
                cells[cell] += float32(title_weight) if at < abstract else float32(1)
                word = cell >> six
                fine[word] |= one << (cell & low_six)
                coarse[word >> six] |= one << (word & low_six)
        fine[0] &= ~one
        for group in range(len(coarse)):
            words = coarse[group]
            coarse[group] = 0
            while words:
                word = uint64(group * 64 + lowest_bit(words))
                words &= words - one
                bits = fine[word]
                fine[word] = 0
                while bits:
                    cell = (word << six) + uint64(lowest_bit(bits))
                    bits &= bits - one
                    data[uint64(count)], indices[uint64(count)] = cells[cell], cell - one
                    cells[cell] = 0
                    count += 1
        indptr[row + 1] = count
