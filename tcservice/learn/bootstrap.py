"""Seeded bootstrap intervals for the measures of one model, and for the difference between two.

A resample gives each document an exponential weight (Rubin's Bayesian bootstrap). Drawing documents with
replacement would often leave a rare category with no positive, score it 0, and so drag macro averages down.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from tcservice.learn.contingency import Floats, Table, ratio
from tcservice.learn.metrics import MEASURES, Outcome
from tcservice.learn.ranking import Ranking

RESAMPLES = 1000
_FEWEST_RESAMPLES = 200
_WORK = 300_000_000  # (document, category) pairs x resamples, beyond which fewer resamples are taken
_BATCH_CELLS = 250_000


@dataclass(frozen=True)
class Intervals:
    """Central 95 % intervals, as (low, high)."""

    averages: dict[str, tuple[float, float]]  # by the keys of Measures.averages()
    per_category: dict[str, Floats]  # (2, k), by the keys of MEASURES
    resamples: int


def intervals(outcome: Outcome, beta: float = 1.0, seed: int = 0, resamples: int | None = None) -> Intervals:
    resamples = resamples or _affordable(outcome)
    return _summarise(_draw(outcome, beta, seed, resamples), resamples)


def difference_intervals(
    first: Outcome, second: Outcome, beta: float = 1.0, seed: int = 0, resamples: int | None = None
) -> Intervals:
    """For second - first, on the same documents and categories. Both see the same resamples."""
    if not np.array_equal(first.labels, second.labels):
        raise ValueError("a paired difference needs the same documents and labels on both sides")
    resamples = resamples or _affordable(first)
    a, b = (_draw(outcome, beta, seed, resamples) for outcome in (first, second))
    return _summarise({name: b[name] - a[name] for name in a}, resamples)


def _affordable(outcome: Outcome) -> int:
    return int(np.clip(_WORK // max(1, outcome.labels.size), _FEWEST_RESAMPLES, RESAMPLES))


def _summarise(draws: dict[str, Floats], resamples: int) -> Intervals:
    bounds = {name: np.quantile(values, [0.025, 0.975], axis=-1) for name, values in draws.items()}
    averages = {name: (float(b[0]), float(b[1])) for name, b in bounds.items() if name not in MEASURES}
    return Intervals(averages, {name: bounds[name] for name in MEASURES}, resamples)


def _draw(outcome: Outcome, beta: float, seed: int, resamples: int) -> dict[str, Floats]:
    """Each measure as (k, resamples), and each average as (resamples,)."""
    measurer = WeightedMeasures(outcome, beta)
    batches = [measurer(weights) for weights in _weights(outcome.labels, seed, resamples)]
    return {name: np.concatenate([batch[name] for batch in batches], axis=-1) for name in batches[0]}


def _weights(labels: NDArray[np.int8], seed: int, resamples: int) -> Iterator[Floats]:
    """Batches (n, b) whose columns sum to n."""
    n, rng = len(labels), np.random.default_rng(seed)
    batch = max(8, _BATCH_CELLS // max(1, n, int((labels == 1).sum())))
    for start in range(0, resamples, batch):
        weights = rng.standard_exponential((min(batch, resamples - start), n))
        yield np.ascontiguousarray(ratio(n * weights, weights.sum(axis=1, keepdims=True)).T)


class WeightedMeasures:
    """Every measure under many weightings of the documents. It sorts once; a weighting costs only sums."""

    def __init__(self, outcome: Outcome, beta: float) -> None:
        labels, self._beta = outcome.labels, beta
        # tp, fp, fn, tn
        cell = np.where(labels < 0, -1, 2 * ~outcome.assigned + (labels == 0)).astype(np.int8)
        self._cells = [_Summer(cell[:, [j]], 4) for j in range(labels.shape[1])]
        self._rankings = [_Levels(outcome.scores[:, [j]], labels[:, [j]]) for j in range(labels.shape[1])]
        self._pooled = _Levels(outcome.probabilities, labels)
        self._losses = outcome.losses()
        self._right, self._counted = outcome.top1()
        self._judged = (labels >= 0).any(axis=0)

    def __call__(self, weights: Floats) -> dict[str, Floats]:
        """weights: (n, b)"""
        table = Table(*np.stack([cells(weights) for cells in self._cells], axis=1))
        losses = self._losses.T @ weights
        rankings = [ranking(weights).measures() for ranking in self._rankings]
        each = table.measures(self._beta) | {"log_loss": ratio(losses, table.total)}
        each |= {name: np.stack([ranking[name] for ranking in rankings]) for name in rankings[0]}
        micro = table.pooled().measures(self._beta) | self._pooled(weights).measures()
        micro["log_loss"] = ratio(losses.sum(axis=0), table.total.sum(axis=0))
        result = dict(each)
        for name in MEASURES:
            result[f"macro_{name}"] = ratio(each[name][self._judged].sum(axis=0), self._judged.sum())
            result[f"micro_{name}"] = micro[name]
        return result | {"top1_accuracy": ratio(self._right @ weights, self._counted @ weights)}


class _Summer:
    """Sums documents' weights into bins. bins is (n, any): the bins that each document adds to, or -1."""

    def __init__(self, bins: NDArray[Any], count: int) -> None:
        used = bins >= 0
        starts = np.r_[0, np.cumsum(used.sum(axis=1))].astype(np.int32)
        parts = np.ones(starts[-1]), bins[used].astype(np.int32), starts
        self._matrix = sparse.csc_array(parts, shape=(count, len(bins)))

    def __call__(self, weights: Floats) -> Floats:
        return self._matrix @ weights


class _Levels:
    def __init__(self, scores: NDArray[Any], labels: NDArray[np.int8]) -> None:
        levels = np.unique(-scores[labels == 1])
        place = np.searchsorted(levels, -scores).astype(np.int32)
        tied = np.r_[levels, np.nan][place] == -scores
        # Three bins per level: the negatives just above it, the negatives at it, and its positives.
        bins = np.where(labels < 0, -1, 3 * place + tied + (labels == 1))
        self._sums = _Summer(bins, 3 * len(levels) + 1)

    def __call__(self, weights: Floats) -> Ranking:
        sums = self._sums(weights)
        between, tied, hits = (np.ascontiguousarray(sums[first:-1:3].T) for first in range(3))
        passed = between + tied
        return Ranking(hits, tied, np.cumsum(passed, axis=1) - tied, passed.sum(axis=1) + sums[-1])
