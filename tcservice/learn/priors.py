"""Per-term priors for one category. Scaling a term by s equals multiplying its variance by s^2."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

Floats = NDArray[np.float32]

SMOOTHING = 1.0
FLOOR = 0.0


@dataclass(frozen=True, eq=False)
class Presence:
    """Which documents have which terms, for counting them over any weighted set of documents."""

    matrix: csr_array  # ones

    @classmethod
    def of(cls, matrix: csr_array) -> "Presence":
        ones = (matrix.data != 0).astype(np.float32)
        return cls(csr_array((ones, matrix.indices, matrix.indptr), shape=matrix.shape))

    def frequencies(self, weight: Floats) -> Floats:
        rows = np.flatnonzero(weight)
        if 4 * len(rows) < len(weight):
            return weight[rows] @ self.matrix[rows]
        return weight @ self.matrix


def learned_scale(in_positives: Floats, in_negatives: Floats, power: float) -> Floats:
    """|ln(rate in positives / rate in negatives)| ** power, from each term's document frequencies."""
    a, c = in_positives + np.float32(SMOOTHING), in_negatives + np.float32(SMOOTHING)
    ratio = np.abs(np.log(a / c * np.float32(c.sum(dtype=np.float64) / a.sum(dtype=np.float64))))
    return (ratio + np.float32(FLOOR)) ** np.float32(power)


def shares(members: csr_array, mentions: csr_array) -> csr_array:
    """(k, d): of the descriptors that mention a term, the share that belong to each category.

    `members` is (k, descriptors) and `mentions` is (descriptors, d); only their non-zeros count.
    """
    mentions = Presence.of(mentions).matrix
    inside = (Presence.of(members).matrix @ mentions).tocsr()
    inside.data /= np.bincount(mentions.indices, mentions.data, mentions.shape[1])[inside.indices]
    return inside
