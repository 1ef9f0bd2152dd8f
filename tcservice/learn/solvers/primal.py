"""Fit up to 16 problems by proximal Newton steps, sharing the search for terms that should enter."""

from collections.abc import Mapping, Sequence

import numpy as np

from tcservice.learn.solvers.design import Design
from tcservice.learn.solvers.lanes import WIDTH, aligned_zeros
from tcservice.learn.solvers.newton import Fit
from tcservice.learn.solvers.problem import Objective, Solution
from tcservice.learn.solvers.sparse import find_large_products
from tcservice.learn.solvers.task import Task


class Screen:
    """Takes the gradient of every term for 16 fits in one pass, and renews their working sets."""

    def __init__(self, design: Design) -> None:
        self._design = design
        self._slopes = aligned_zeros(design.documents, WIDTH)
        self._terms = np.empty((WIDTH, design.terms), np.uint32)
        self._gradients = aligned_zeros(design.terms, WIDTH)

    def renew(self, fits: Sequence[Fit]) -> None:
        screened = [fit for fit in fits if fit.screens]
        for start in range(0, len(screened), WIDTH):
            self._renew_lanes(screened[start : start + WIDTH])

    def _renew_lanes(self, fits: Sequence[Fit]) -> None:
        floors, counts = np.full(WIDTH, np.inf, np.float32), np.zeros(WIDTH, np.uint32)
        floors[: len(fits)] = [fit.floor for fit in fits]
        self._slopes[:, : len(fits)] = np.array([fit.slopes for fit in fits]).T
        find_large_products(self._design.columns, self._slopes, floors, self._terms, self._gradients, counts)
        for lane, fit in enumerate(fits):
            terms = self._terms[lane, : counts[lane]]
            fit.admit(terms, self._gradients[terms, lane])


def solve_primal(objective: Objective, tasks: Sequence[Task], keep_weights: bool) -> list[list[Solution]]:
    paths: dict[Fit, list[Solution]] = {Fit(objective, task): [] for task in tasks}
    for fit in paths:
        fit.move_to(fit.task.path[0])
    finish_paths(paths, keep_weights)
    return list(paths.values())


def finish_paths(paths: Mapping[Fit, list[Solution]], keep_weights: bool) -> None:
    """Add the solutions that each fit's path still lacks. Each fit goes at its own pace."""
    screen = Screen(next(iter(paths)).task.design)
    while running := [fit for fit, path in paths.items() if len(path) < len(fit.task.path)]:
        screen.renew(running)
        for fit in running:
            fit.step()
            if fit.converged or fit.passes >= fit.objective.max_passes:
                paths[fit].append(fit.solution(keep_weights))
                if len(paths[fit]) < len(fit.task.path):
                    fit.move_to(fit.task.path[len(paths[fit])])
