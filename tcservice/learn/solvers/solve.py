"""Fit many binary problems on one matrix, each by the method that suits it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice

from tcservice.learn.solvers.design import Design
from tcservice.learn.solvers.dual import solve_dual
from tcservice.learn.solvers.lanes import WIDTH
from tcservice.learn.solvers.primal import solve_primal
from tcservice.learn.solvers.problem import Objective, Problem, Solution
from tcservice.learn.solvers.task import Task

Method = Callable[[Objective, Sequence[Task], bool], list[list[Solution]]]


def solve(
    design: Design, objective: Objective, problems: Iterable[Problem], keep_weights: bool = True
) -> Iterator[list[Solution]]:
    """For each problem in order, its solutions along its path. Problems are taken 16 at a time."""
    remaining = iter(problems)
    while tasks := [Task(design, problem) for problem in islice(remaining, WIDTH)]:
        paths: dict[Task, list[Solution]] = {}
        methods = {task: _method(objective, task) for task in tasks}
        for method in dict.fromkeys(methods.values()):
            group = [task for task in tasks if methods[task] is method]
            paths.update(zip(group, method(objective, group, keep_weights), strict=True))
        yield from (paths.pop(task) for task in tasks)


def _method(objective: Objective, task: Task) -> Method:
    """The choice looks at one problem only, so that its neighbours cannot change its fit."""
    if objective.loss == "hinge":
        return solve_dual
    # With few terms for the documents, the dual problem is the larger and the worse conditioned.
    few_terms = task.free_terms < task.design.documents / 2
    return solve_primal if objective.laplace_share > 0 or few_terms else solve_dual
