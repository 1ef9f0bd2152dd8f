"""The solvers beside LIBLINEAR, on Ohsumed's 23 categories."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from benchmarks import corpora
from benchmarks.common import Unavailable, cpu_seconds, print_table
from tcservice.learn.folds import assign_folds
from tcservice.learn.selection import select_terms
from tcservice.learn.solvers.design import Design
from tcservice.learn.solvers.lanes import WIDTH, aligned_zeros
from tcservice.learn.solvers.links import log_likelihood
from tcservice.learn.solvers.problem import Objective, Problem
from tcservice.learn.solvers.solve import solve
from tcservice.learn.solvers.sparse import multiply
from tcservice.text import stop_words
from tcservice.text.analyzer import Analyzer
from tcservice.text.options import TextOptions
from tcservice.text.weighting import Scheme, document_frequencies, idf, weigh

GRID = (0.001, 0.01, 0.1, 1.0, 10.0, 100.0, 1000.0)
FOLDS = 10
LAPLACE = Objective(prior="laplace")


@dataclass(frozen=True)
class Case:
    name: str
    objective: Objective
    peers: tuple[int, ...]  # LIBLINEAR's -s; the fastest counts.
    path: tuple[float, ...] = GRID
    folds: int = FOLDS  # How many of the folds we fit; 0 is one fit on all documents.
    category: int | None = None  # One alone, instead of all.
    raw: bool = False  # TF-IDF with no cosine.
    selected: bool = False  # 100 terms by Pearson.


CASES = (
    Case("Laplace grid", LAPLACE, (6,)),
    Case("Normal grid", Objective(), (0, 7)),
    Case("Squared hinge, C = 1", Objective("squared_hinge"), (1, 2), (1.0,), folds=0),
    Case("Hinge, C = 5", Objective("hinge"), (3,), (5.0,), folds=0),
    Case("Laplace grid, one category", LAPLACE, (6,), category=5),
    Case("Normal grid, one category", Objective(), (0, 7), category=5),
    Case("Laplace grid, 100 terms", LAPLACE, (6,), folds=2, selected=True),
    Case("Normal grid, 100 terms", Objective(), (0,), folds=2, selected=True),
    Case("Laplace grid, raw TF-IDF", LAPLACE, (6,), folds=1, raw=True),
    Case("Normal grid, raw TF-IDF", Objective(), (7,), folds=2, raw=True),
)


def main() -> None:
    train = corpora.ohsumed().train
    options = TextOptions(stop_words=stop_words.ENGLISH)
    counts = Analyzer(options).count(train.titles, train.abstracts).matrix
    weights = idf(document_frequencies(counts), counts.shape[0])
    schemes: dict[bool, Scheme] = {False: "log_tfidf", True: "tfidf"}
    designs = {raw: Design(weigh(counts, scheme, weights, not raw)) for raw, scheme in schemes.items()}
    sweep = _sweep_seconds(designs[False])
    header = ["Work", "Fits", "Seconds", "ms a fit", "Peer", "Peer's ms", "Times faster", "Passes", "Sweeps"]
    rows = [_compare(case, designs[case.raw], train.labels, sweep) for case in CASES]
    print_table("Solvers and LIBLINEAR, CPU time", [*header, "Worst gap", "Median gap"], rows)
    print(
        f"\n{counts.shape[0]:,} documents, {counts.shape[1]:,} terms, {counts.nnz:,} non-zeros. A grid is 7 "
        "variances for each category and fold. Both sides use their default tolerances. The peer is timed on "
        "the first fold, with its rows and selected columns already in its own layout. A gap is our objective "
        "over the peer's, minus 1, on that fold: below 0 is better. The limit is one sweep, the product of "
        f"the matrix with {WIDTH} vectors, which takes {sweep * 1e3:.2f} ms; Sweeps is our time for {WIDTH} "
        "fits in that unit."
    )


def _compare(case: Case, design: Design, labels: NDArray[np.int8], sweep: float) -> list[object]:
    problems = _problems(case, design, labels)
    sample = problems[: len(problems) // max(case.folds, 1)]
    fits, repeats = len(problems) * len(case.path), 1 if case.folds else 3
    next(solve(design, case.objective, [replace(problems[0], path=case.path[:1])]))  # Compiles.
    passes: list[int] = []

    def ours() -> None:
        paths = solve(design, case.objective, problems, keep_weights=not case.folds)
        passes[:] = [solution.passes for path in paths for solution in path]

    seconds = cpu_seconds(ours, repeats, warm_up=False)
    values = [[solution.objective for solution in path] for path in solve(design, case.objective, sample)]
    runs = {peer: [_liblinear(case, design, sample, peer) for _ in range(repeats)] for peer in case.peers}
    times = {peer: float(np.median([run[0] for run in each])) for peer, each in runs.items()}
    best = min(times, key=times.__getitem__)
    gaps = np.ravel(values) / runs[best][0][1] - 1
    each = seconds / fits
    return [
        *(case.name, fits, seconds, f"{each * 1e3:.2f}", f"-s {best}", f"{times[best] * 1e3:.1f}"),
        *(f"{times[best] / each:.1f}", f"{np.mean(passes):.1f}", f"{each * WIDTH / sweep:.0f}"),
        *(f"{gaps.max():.0e}", f"{np.median(gaps):.0e}"),
    ]


def _problems(case: Case, design: Design, labels: NDArray[np.int8]) -> list[Problem]:
    chosen = labels if case.category is None else labels[:, [case.category]]
    fold, problems = assign_folds(labels, FOLDS, 0), []
    for held_out in range(case.folds) or [-1]:
        seen = fold != held_out
        masks = select_terms(design.matrix, chosen, "pearson", 100, seen) if case.selected else None
        for k, column in enumerate(chosen.T):
            scale = None if masks is None else masks[k].astype(np.float32)
            problems.append(Problem(2 * column - 1, seen.astype(np.float32), case.path, scale))
    return problems


def _liblinear(
    case: Case, design: Design, problems: Sequence[Problem], peer: int
) -> tuple[float, list[float]]:
    """The CPU seconds of a fit, counting LIBLINEAR's own `train` alone, and the objectives."""
    try:
        from liblinear import liblinearutil
    except ImportError:
        raise Unavailable("LIBLINEAR is absent. Install the extra `bench`.") from None
    seen, seconds, values = problems[0].weight > 0, 0.0, []
    for problem in problems:
        terms = design.matrix if problem.scale is None else design.matrix[:, problem.scale > 0]
        matrix = sparse.csr_matrix(sparse.hstack([terms[seen], np.ones((seen.sum(), 1))]), dtype=float)
        target = problem.target[seen].astype(float)
        prepared = liblinearutil.problem(target, matrix)
        for variance in case.path:
            cost = (variance / 2) ** 0.5 if case.objective.laplace_share else variance
            parameters = liblinearutil.parameter(f"-s {peer} -c {cost} -q")
            start = time.process_time()
            model = liblinearutil.train(prepared, parameters)
            seconds += time.process_time() - start
            beta = np.ctypeslib.as_array(model.w, (matrix.shape[1],)) * model.get_labels()[0]
            values.append(_objective(case.objective, matrix, target, beta, cost))
    return seconds / len(values), values


def _objective(objective: Objective, matrix: Any, target: Any, beta: Any, cost: float) -> float:
    penalty = np.abs(beta).sum() if objective.laplace_share else beta @ beta / 2
    return float(penalty / cost - log_likelihood(objective.loss, target, matrix @ beta).sum())


def _sweep_seconds(design: Design) -> float:
    table, out = aligned_zeros(design.documents, WIDTH), aligned_zeros(design.terms + 1, WIDTH)
    return cpu_seconds(lambda: multiply(design.columns, table, out), repeats=51)
