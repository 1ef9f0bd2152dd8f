"""Proximal Newton steps on one problem."""

import numpy as np

from tcservice.learn.solvers import newton_kernel as k
from tcservice.learn.solvers.lanes import WIDTH, Floats, aligned_zeros
from tcservice.learn.solvers.losses import CODES
from tcservice.learn.solvers.problem import Objective, Solution
from tcservice.learn.solvers.sparse import Compressed, Indices
from tcservice.learn.solvers.task import Task

P = dict(share=0.01, cap=50, cut=0.02, grow=0.5, sweeps=0, back=0)


class Fit:
    def __init__(self, objective: Objective, task: Task) -> None:
        self.objective, self.task, self.design = objective, task, task.design
        n, d = self.design.documents, self.design.terms
        self.documents = aligned_zeros(k.DOCUMENT_FIELDS, (n // WIDTH + 1) * WIDTH)
        self.documents[k.SIGNED_WEIGHT, :n] = task.sign * task.weight
        self.documents[k.SCORE, :n] = task.offset
        self.scores, self.slopes = self.documents[k.SCORE, :n], self.documents[k.SLOPE, :n]
        self.counted = (self.documents[k.SIGNED_WEIGHT] != 0).astype(np.float32)
        self.z = np.zeros(d + 1)
        self.terms = np.array([d], np.uint32)
        self.screens = objective.laplace_share > 0 and task.free_terms > 300
        self.variance = 0.0
        self.evaluate(0.0)

    def evaluate(self, length: float) -> None:
        self.loss, self.curvature = k.evaluate(CODES[self.objective.loss], self.documents, length)

    def move_to(self, variance: float) -> None:
        if not self.variance or self.task.has_fixed_variances:
            flat = self.objective.intercept == "flat"
            self.ratios = np.append(self.task.ratios(variance), np.float32(np.inf if flat else 1))
            self.largest = float(self.ratios[:-1].max(initial=1e-30))
            if not self.screens:
                self.terms = np.flatnonzero(self.ratios).astype(np.uint32)
        self.variance, self.passes, self.converged = variance, 0, False
        self.floor = self.objective.laplace_share * (2 / (variance * self.largest)) ** 0.5

    def admit(self, terms: Indices, gradients: Floats) -> None:
        held = self.terms[:-1][self.z[self.terms[:-1]] != 0]
        excess = np.abs(gradients) * np.sqrt(self.ratios[terms] / self.largest)
        new = (excess > self.floor) & (self.z[terms] == 0)
        terms, excess = terms[new], excess[new]
        room = max(50, int(P["grow"] * len(held)))
        self.complete = len(terms) <= room
        if not self.complete:
            terms = terms[excess >= np.partition(excess, -room)[-room]]
        self.terms = np.concatenate([held, terms, self.terms[-1:]])

    def step(self) -> None:
        columns, terms, documents = self.design.columns, self.terms, self.documents
        table = np.empty((k.TERM_FIELDS, len(terms)))
        precision = 1 / (self.variance * self.ratios[terms].astype(np.float64))
        share = self.objective.laplace_share
        table[k.L1], table[k.L2] = share * np.sqrt(2 * precision), (1 - share) * precision
        table[k.START] = table[k.GOAL] = self.z[terms]
        size = int((columns.starts[terms + 1] - columns.starts[terms]).sum()) + 4 * len(terms)
        model = Compressed(
            np.empty(len(terms) + 1, np.int64), np.empty(size, np.uint32), np.empty(size, np.float32)
        )
        k.linearise(
            columns, terms, documents, (P["cut"] * self.curvature / documents.shape[1]) ** 0.5, table, model
        )
        documents[k.CHANGE :] = 0
        P["sweeps"] += k.descend(
            model,
            table,
            documents[k.RESIDUAL],
            np.arange(len(terms), dtype=np.uint32),
            self.passes,
            P["share"],
            P["cap"],
        )
        k.combine(columns, terms, table, documents[k.CHANGE])
        start, move = table[k.START], table[k.GOAL] - table[k.START]
        penalty = lambda z: float((table[k.L1] * np.abs(z) + 0.5 * table[k.L2] * z * z).sum())
        before = self.loss + penalty(start)
        promised = float((table[k.GRADIENT] * move).sum()) + penalty(table[k.GOAL]) - penalty(start)
        length = 1.0
        for _ in range(80):
            self.evaluate(length)
            self.value = self.loss + penalty(start + length * move)
            if self.value <= before * (1 + 2e-7) + 0.01 * length * promised:
                break
            length /= 2
            P["back"] += 1
        self.z[terms] = start + length * move
        documents[k.SCORE] += np.float32(length) * documents[k.CHANGE]
        change = (np.abs(documents[k.CHANGE]) * self.counted).sum()
        size = (np.abs(documents[k.SCORE]) * self.counted).sum()
        self.passes += 1
        self.converged = bool(change < max(self.objective.tolerance, 1e-6) * (1 + size))

    def solution(self, keep_weights: bool) -> Solution:
        weights = self.task.weights(self.z[:-1].astype(np.float32)) if keep_weights else None
        return Solution(
            weights, float(self.z[-1]), self.scores.copy(), self.value, self.passes, self.converged
        )
