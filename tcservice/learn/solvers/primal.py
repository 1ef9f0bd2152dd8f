"""Fit up to 16 problems by proximal Newton steps, sharing the search for terms that should enter."""

from collections.abc import Sequence

import numpy as np

from tcservice.learn.solvers.design import Design
from tcservice.learn.solvers.lanes import WIDTH, aligned_zeros
from tcservice.learn.solvers.newton import Fit
from tcservice.learn.solvers.problem import Objective, Solution
from tcservice.learn.solvers.sparse import find_large_products
from tcservice.learn.solvers.task import Task


class Screen:
    def __init__(self, design: Design) -> None:
        self.design = design
        self.slopes = aligned_zeros(design.documents, WIDTH)
        self.terms = np.empty((WIDTH, design.terms + 1), np.uint32)
        self.gradients = aligned_zeros(design.terms, WIDTH)

    def admit(self, fits: Sequence[Fit]) -> None:
        fits = [fit for fit in fits if fit.screens]
        if not fits:
            return
        floors, counts = np.full(WIDTH, np.inf, np.float32), np.zeros(WIDTH, np.uint32)
        floors[: len(fits)] = [fit.floor for fit in fits]
        self.slopes[:, : len(fits)] = np.array([fit.slopes for fit in fits]).T
        find_large_products(self.design.columns, self.slopes, floors, self.terms, self.gradients, counts)
        for lane, fit in enumerate(fits):
            terms = self.terms[lane, : counts[lane]]
            fit.admit(terms, self.gradients[terms, lane])


def solve_primal(objective: Objective, tasks: Sequence[Task], keep_weights: bool) -> list[list[Solution]]:
    screen = Screen(tasks[0].design)
    paths: dict[Fit, list[Solution]] = {Fit(objective, task): [] for task in tasks}
    for fit in paths:
        if fit.task.path:
            fit.move_to(fit.task.path[0])
    while running := [fit for fit, path in paths.items() if len(path) < len(fit.task.path)]:
        screen.admit(running)
        for fit in running:
            fit.step()
            if fit.converged or fit.passes == objective.max_passes:
                paths[fit].append(fit.solution(keep_weights))
                if len(paths[fit]) < len(fit.task.path):
                    fit.move_to(fit.task.path[len(paths[fit])])
    return list(paths.values())
