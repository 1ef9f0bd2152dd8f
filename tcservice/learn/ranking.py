"""Measures of a ranking, which need no threshold. Tied scores are never put in an order."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tcservice.learn.contingency import Floats, ratio

RECALL_LEVELS = {"skip_90": 0.90, "skip_95": 0.95, "skip_99": 0.99}


@dataclass(frozen=True)
class Ranking:
    """A ranking reduced to its levels: the distinct scores of its positives, best first.

    The last axis runs over the levels. Any axis before it runs over resamples.
    """

    hits: Floats  # the positives at each level
    tied: Floats  # the negatives at each level
    above: Floats  # the negatives above each level
    negatives: Floats  # all negatives; it has no axis of levels

    @classmethod
    def of(cls, scores: NDArray[Any], labels: NDArray[np.int8]) -> "Ranking":
        levels, hits = np.unique(scores[labels == 1], return_counts=True)
        others = np.sort(scores[labels == 0])
        below, up_to = np.searchsorted(others, levels, "left"), np.searchsorted(others, levels, "right")
        counts = (hits[::-1], (up_to - below)[::-1], len(others) - up_to[::-1], len(others))
        return cls(*(np.asarray(count, np.float64) for count in counts))

    def measures(self) -> dict[str, Floats]:
        if not self.hits.shape[-1]:
            return {
                name: np.zeros_like(self.negatives)
                for name in ("break_even", "ap", "roc_auc", *RECALL_LEVELS)
            }
        found = np.cumsum(self.hits, axis=-1)
        positives = found[..., -1]
        read = found + self.above + self.tied
        size = self.hits + self.tied
        # Reading as many documents as there are positives may end inside a level: take that share of it.
        inside = np.clip((positives[..., None] - read) / size + 1, 0, 1)
        misordered = (self.hits * (self.above + self.tied / 2)).sum(axis=-1)
        pairs = positives * self.negatives
        measures = {
            "break_even": (self.hits * inside).sum(axis=-1) / positives,
            "ap": (self.hits * found / read).sum(axis=-1) / positives,
            "roc_auc": ratio(pairs - misordered, pairs),
        }
        for name, recall in RECALL_LEVELS.items():
            level = (found < recall * positives[..., None] * (1 - 1e-12)).sum(axis=-1, keepdims=True)
            needed = np.take_along_axis(read, level, axis=-1)[..., 0]
            measures[name] = np.maximum(1 - needed / (positives + self.negatives), 0)
        return measures
