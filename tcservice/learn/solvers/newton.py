"""One problem's way to its optimum by proximal Newton steps, for any smooth loss and any prior."""

import numpy as np

from tcservice.learn.solvers import newton_kernel as kernels
from tcservice.learn.solvers.lanes import ROUNDING, Doubles, Floats
from tcservice.learn.solvers.losses import CODES
from tcservice.learn.solvers.newton_kernel import CHANGE, GOAL, L1, L2, RESIDUAL, ROOT, SCORE, SLOPE, START
from tcservice.learn.solvers.problem import FLAT_PRECISION, Objective, Solution
from tcservice.learn.solvers.sparse import Compressed, Indices
from tcservice.learn.solvers.task import Task

_SCREEN_ABOVE = 300  # Up to this many free terms, it is cheaper to work on them all than to choose.
_LEAST_NEWCOMERS = 50


class Fit:
    """Holds z = beta - mode for the terms and, last, the intercept."""

    def __init__(self, objective: Objective, task: Task) -> None:
        self.objective, self.task = objective, task
        design = task.design
        self._documents = kernels.document_table(task.signed_weight, task.offset)
        self.scores = self._documents[SCORE, : design.documents]
        self.slopes = self._documents[SLOPE, : design.documents]
        self.z = np.zeros(design.terms + 1, np.float32)
        self._terms = np.array([design.terms], np.uint32)
        self.screens = objective.laplace_share > 0 and np.count_nonzero(task.free) > _SCREEN_ABOVE
        self._variance = self._penalty = 0.0
        self.passes, self.converged = 0, False
        self.set_scores(task.offset)

    def set_scores(self, scores: Floats) -> None:
        """Steps only ever add to the scores, so these may hold any offset."""
        self.scores[:] = scores
        self._loss = kernels.evaluate(CODES[self.objective.loss], self._documents, 0.0)

    def move_to(self, variance: float) -> None:
        """Go on to the next point of the path, from the weights as they are."""
        if not self._variance or self.task.has_fixed_variances:
            intercept_ratio = np.inf if self.objective.intercept == "flat" else 1
            self.ratios = np.append(self.task.ratios(variance), np.float32(intercept_ratio))
            self._largest_ratio = float(self.ratios[:-1].max(initial=1e-30))
            if not self.screens:
                self._terms = np.flatnonzero(self.ratios).astype(np.uint32)
        self._variance, self.passes, self.converged = variance, 0, False
        self._work_on(self._terms)

    @property
    def floor(self) -> float:
        """No term leaves its mode unless the size of its gradient is above this."""
        return self.objective.laplace_share * (2 / (self._variance * self._largest_ratio)) ** 0.5

    def penalties(self, terms: Indices) -> tuple[Doubles, Doubles]:
        """l1 and l2 of each term's penalty, l1 |z| + l2 z^2 / 2."""
        precision = 1 / (self._variance * self.ratios[terms].astype(np.float64))
        share = self.objective.laplace_share
        return share * np.sqrt(2 * precision), np.where(
            precision > 0, (1 - share) * precision, FLAT_PRECISION
        )

    def admit(self, terms: Indices, gradients: Floats) -> None:
        """Work on the terms that are off their modes, and on the most eager of those that want to be."""
        held = np.flatnonzero(self.z[:-1] != 0).astype(np.uint32)
        urge = np.abs(gradients) * np.sqrt(self.ratios[terms] / self._largest_ratio)
        eager = (urge > self.floor) & (self.z[terms] == 0)
        terms, urge = terms[eager], urge[eager]
        room = max(_LEAST_NEWCOMERS, len(held) // 2)
        if len(terms) > room:
            terms = terms[urge >= np.partition(urge, -room)[-room]]
        self._work_on(np.sort(np.concatenate([held, terms, self._terms[-1:]])))

    def step(self) -> tuple[float, float]:
        """One pass. Returns sum |change in score| for the full Newton step, and sum |score|."""
        self._find_goal()
        table, length = self._table, self._search()
        self.z[self._terms] = table[:, START] + length * (table[:, GOAL] - table[:, START])
        change, size = kernels.advance(self._documents, length)
        self.passes += 1
        self.converged = bool(self.objective.is_met(change, size))
        return change, size

    def solution(self, keep_weights: bool) -> Solution:
        weights = self.task.weights(self.z[:-1]) if keep_weights else None
        objective = self._loss + self._penalty
        return Solution(
            weights, float(self.z[-1]), self.scores.copy(), objective, self.passes, self.converged
        )

    def _work_on(self, terms: Indices) -> None:
        starts = self.task.design.columns.starts
        self._terms, self._table = terms, np.empty((len(terms), kernels.TERM_FIELDS))
        self._table[:, L1], self._table[:, L2] = self.penalties(terms)
        self._model_size = int((starts[1:].take(terms) - starts.take(terms)).sum()) + 4 * len(terms)

    def _find_goal(self) -> None:
        columns, terms, table, documents = self.task.design.columns, self._terms, self._table, self._documents
        table[:, START] = table[:, GOAL] = self.z.take(terms)
        size = self._model_size
        model = Compressed(
            np.empty(len(terms) + 1, np.int64), np.empty(size, np.uint32), np.empty(size, np.float32)
        )
        kernels.linearise(columns, terms, documents, self._cut(), table, model)
        documents[CHANGE] = documents[RESIDUAL] = 0
        kernels.descend(
            model, table, documents[RESIDUAL], np.arange(len(terms), dtype=np.uint32), self.passes
        )
        kernels.combine(columns, terms, table, documents[CHANGE])

    def _cut(self) -> float:
        """Documents far on the right side hardly bend the loss. A fit that drags on gets them back."""
        if not self.screens or self.passes >= 15:
            return 0.0
        return float(0.02 * np.square(self._documents[ROOT]).sum() / self._documents.shape[1]) ** 0.5

    def _search(self) -> float:
        """Halve the step until it gains a share of what it promised."""
        penalty_before, _ = kernels.penalty(self._table, 0.0)
        ceiling = (self._loss + penalty_before) * (1 + ROUNDING)
        promise = sum(kernels.penalty(self._table, 1.0)) - penalty_before
        for length in (0.5**halvings for halvings in range(80)):
            self._loss = kernels.evaluate(CODES[self.objective.loss], self._documents, length)
            self._penalty, _ = kernels.penalty(self._table, length)
            if self._loss + self._penalty <= ceiling + 0.01 * length * promise:
                break
        return length
