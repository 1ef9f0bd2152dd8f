"""Threshold rules: where to cut each category's scores. A document is labelled when score > threshold."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from tcservice.learn.contingency import T11_GAIN, T13_GAIN, Floats, Table

RuleName = Literal[
    "none",
    "errors",
    "balanced_error",
    "f1",
    "f_beta",
    "t11u",
    "t13u",
    "utility",
    "recall",
    "precision",
    "adaptive",
]

SHRINKAGE = 10.0


@dataclass(frozen=True)
class Rule:
    name: RuleName = "f1"
    beta: float = 1.0  # of f_beta
    utility: float = T11_GAIN  # u in u TP - FP
    target: float = 0.95  # of recall and precision
    # With this many positives, a category's own scores and the pooled ones count alike. 0: its own only.
    shrinkage: float = SHRINKAGE


def choose_thresholds(
    scores: NDArray[Any], labels: NDArray[np.int8], rule: Rule, neutral: Floats | float = 0.0
) -> Floats:
    """A finite threshold per category for scores and labels (n, k). `neutral` is the score at p = 0.5."""
    k = labels.shape[1]
    neutral = np.broadcast_to(np.asarray(neutral, np.float64), k).copy()
    if rule.name == "none":
        return neutral
    own = np.array([_best_cut(scores[:, j], labels[:, j], rule, neutral[j]) for j in range(k)])
    if not rule.shrinkage:
        return own
    pooled = _best_cut(scores.ravel(), labels.ravel(), rule, float(np.median(neutral)))
    positives = (labels == 1).sum(axis=0)
    trust = positives / (positives + rule.shrinkage)
    return trust * own + (1 - trust) * pooled


def _best_cut(scores: NDArray[Any], labels: NDArray[np.int8], rule: Rule, neutral: float) -> float:
    positives, negatives = np.sort(scores[labels == 1]), np.sort(scores[labels == 0])
    distinct = np.unique(scores[labels >= 0]).astype(np.float64)[::-1]
    if not len(distinct):
        return neutral
    cuts = np.r_[
        max(distinct[0], neutral), (distinct[:-1] + distinct[1:]) / 2, min(distinct[-1] - 1, neutral)
    ]
    fn, tn = np.searchsorted(positives, cuts, "right"), np.searchsorted(negatives, cuts, "right")
    table = Table(len(positives) - fn, len(negatives) - tn, fn, tn)
    return float(cuts[np.argmax(_merit(table, rule))])


def _merit(table: Table, rule: Rule) -> Floats:
    match rule.name:
        case "errors":
            return table.utility(1)
        case "balanced_error":
            return -table.balanced_error_rate()
        case "t11u" | "t13u" | "utility":
            return table.utility({"t11u": T11_GAIN, "t13u": T13_GAIN}.get(rule.name, rule.utility))
        case "recall":
            return np.minimum(table.recall(), rule.target)
        case "precision":
            return np.where(table.precision() >= rule.target, 1 + table.recall(), table.precision())
    return table.f(rule.beta if rule.name == "f_beta" else 1.0)
