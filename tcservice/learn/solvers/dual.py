"""Fit up to 16 problems with Normal priors side by side, by dual coordinate ascent."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from tcservice.learn.solvers import dual_kernel as fields
from tcservice.learn.solvers.design import Design
from tcservice.learn.solvers.dual_kernel import State, dual_pass
from tcservice.learn.solvers.lanes import WIDTH, aligned_zeros
from tcservice.learn.solvers.losses import CODES
from tcservice.learn.solvers.newton_kernel import total_loss
from tcservice.learn.solvers.problem import Objective, Solution
from tcservice.learn.solvers.sparse import multiply
from tcservice.learn.solvers.task import Task


def solve_dual(objective: Objective, tasks: Sequence[Task], keep_weights: bool) -> list[list[Solution]]:
    batch = _Batch(tasks[0].design, objective, tasks)
    paths: list[list[Solution]] = [[] for _ in tasks]
    for point in range(max(len(task.path) for task in tasks)):
        lanes = [lane for lane, task in enumerate(tasks) if point < len(task.path)]
        batch.move_to(point, lanes)
        passes, converged = batch.run(lanes)
        for lane, solution in zip(
            lanes, batch.solutions(lanes, passes, converged, keep_weights), strict=True
        ):
            paths[lane].append(solution)
    return paths


class _Batch:
    def __init__(self, design: Design, objective: Objective, tasks: Sequence[Task]) -> None:
        self.design, self.objective, self.tasks = design, objective, tasks
        self.state = State(
            aligned_zeros(design.documents, fields.DOCUMENT_FIELDS, WIDTH),
            aligned_zeros(fields.LANE_FIELDS, WIDTH),
            aligned_zeros(design.terms, WIDTH),
            aligned_zeros(0 if all(task.is_uniform for task in tasks) else design.terms, WIDTH),
        )
        documents = self.state.documents
        documents[:, fields.SIGNED_WEIGHT, : len(tasks)] = np.array([t.sign * t.weight for t in tasks]).T
        documents[:, fields.OFFSET, : len(tasks)] = np.array([task.offset for task in tasks]).T
        self.state.lanes[fields.INTERCEPT_RATIO] = 1
        self.centre = np.zeros(WIDTH, np.float32)

    def move_to(self, point: int, lanes: list[int]) -> None:
        documents, settings, weights, ratios = self.state
        for lane in lanes:
            settings[fields.VARIANCE, lane] = self.tasks[lane].path[point]
        changed = [lane for lane in lanes if point == 0 or self.tasks[lane].has_fixed_variances]
        if not changed:
            return
        rows = self.design.rows
        if len(ratios):
            for lane in changed:
                new = self.tasks[lane].ratios(self.tasks[lane].path[point])
                if point:
                    weights[:, lane] *= np.divide(
                        new, ratios[:, lane], out=np.zeros_like(new), where=ratios[:, lane] > 0
                    )
                ratios[:, lane] = new
        norms = aligned_zeros(self.design.documents, WIDTH)
        multiply(
            rows._replace(values=rows.values**2), ratios if len(ratios) else np.ones_like(weights), norms
        )
        documents[:, fields.NORM] = norms

    def run(self, lanes: list[int]) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
        settings = self.state.lanes
        running = np.isin(np.arange(WIDTH), lanes)
        passes = np.zeros(WIDTH, np.int64)
        order = np.arange(self.design.documents, dtype=np.uint32)
        flat = self.objective.intercept == "flat"
        for number in range(self.objective.max_passes):
            settings[fields.RUNNING] = running
            sums = np.zeros((2, WIDTH))
            dual_pass(CODES[self.objective.loss], self.design.rows, self.state, order, number, sums)
            passes += running
            running &= ~(sums[0] < max(self.objective.tolerance, 1e-6) * (1 + sums[1]))
            if flat:
                shift = np.where(running, settings[fields.INTERCEPT] - self.centre, 0)
                self.centre += shift
                settings[fields.INTERCEPT] += shift
            if not running.any():
                break
        return passes, ~running

    def solutions(self, lanes, passes, converged, keep_weights):
        documents, settings, weights, _ = self.state
        products = aligned_zeros(self.design.documents, WIDTH)
        multiply(self.design.rows, weights, products)
        products, duals = products.T.copy(), documents[:, fields.DUAL].T.copy()
        for lane in lanes:
            task, intercept = self.tasks[lane], settings[fields.INTERCEPT, lane]
            scores = products[lane] + (intercept + task.offset)
            square = (duals[lane] * task.sign * products[lane]).sum(dtype=np.float64)
            square += float(intercept) ** 2 * (self.objective.intercept == "prior")
            loss = total_loss(CODES[self.objective.loss], task.sign * task.weight, scores)
            yield Solution(
                task.weights(weights[:, lane]) if keep_weights else None,
                float(intercept),
                scores,
                loss + square / (2 * float(settings[fields.VARIANCE, lane])),
                int(passes[lane]),
                bool(converged[lane]),
            )
