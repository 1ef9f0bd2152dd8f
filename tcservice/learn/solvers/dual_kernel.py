"""One pass of dual coordinate ascent over the documents, for 16 problems with Normal priors.

With v the common variance, the optimum has z_j = (v_j / v) sum_i y_i a_i x_ij, where the dual variable
a_i = v weight_i pull(margin_i). A visit to a document solves that equation for its own a_i.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tcservice.learn.solvers.compiling import helper, kernel
from tcservice.learn.solvers.lanes import (
    WIDTH,
    Floats,
    Lanes,
    accumulate,
    bits,
    fma,
    item,
    load,
    magnitude,
    maximum,
    minimum,
    prefetch,
    splat,
    store,
    where,
)
from tcservice.learn.solvers.losses import HINGE, SQUARED_HINGE, derivatives
from tcservice.learn.solvers.sparse import Compressed, Indices, dot, shuffle

# What is kept for each document, side by side so that a visit reads one stretch of memory.
SIGNED_WEIGHT, NORM, DUAL, MARGIN, OFFSET = range(5)  # y weight; sum_j x_ij^2 v_j / v; a; y score; mode . x
DOCUMENT_FIELDS = 5
# What is kept for each lane.
VARIANCE, RUNNING, INTERCEPT, INTERCEPT_RATIO = range(4)
LANE_FIELDS = 4


class State(NamedTuple):
    documents: Floats  # (n, DOCUMENT_FIELDS, WIDTH)
    lanes: Floats  # (LANE_FIELDS, WIDTH)
    weights: Floats  # (d, WIDTH) z
    ratios: Floats  # (d, WIDTH) v_j / v; or no rows when all are 1


@helper
def _smooth_dual(loss: int, y: Lanes, cost: Lanes, norm: Lanes, rest: Lanes, guess: Lanes) -> Lanes:
    """The a that solves a = cost * pull(rest + norm * a), by Newton's method on the margin in a bracket."""
    low, high, dual = splat(-1e30), splat(1e30), splat(0.0)
    searching = cost > 0.0
    for _ in range(40):
        pull, curvature = derivatives(loss, guess, y)
        pull, curvature = cost * pull, cost * curvature
        damping = 1.0 / fma(norm, curvature, 1.0)
        step = fma(norm, pull, rest - guess) * damping
        dual = where(searching, fma(curvature, guess - rest, pull) * damping, dual)
        # The error of a short step is of second order, and the next pass removes it.
        searching = searching & (magnitude(step) > 0.5)
        if not bits(searching):
            break
        low, high = where(step > 0.0, guess, low), where(step > 0.0, high, guess)
        reach = minimum((high - low) * 0.5, magnitude(guess) + 4.0)
        guess = guess + maximum(minimum(step, reach), 0.0 - reach)
    return maximum(dual, 0.0)


@helper
def _best_dual(loss: int, y: Lanes, cost: Lanes, norm: Lanes, rest: Lanes, guess: Lanes) -> Lanes:
    """`rest` is the document's margin without its own share of the weights."""
    if loss == HINGE:
        return minimum(maximum((1.0 - rest) / norm, 0.0), cost)
    if loss == SQUARED_HINGE:
        return maximum(1.0 - rest, 0.0) * (cost / fma(cost, norm, 0.5))
    return _smooth_dual(loss, y, cost, norm, rest, guess)


@helper
def _add_row(rows: Compressed, row: int, amount: Lanes, weights: Floats, ratios: Floats) -> None:
    starts, indices, values = rows
    if len(ratios):
        for k in range(item(starts, row), item(starts, row + 1)):
            term = item(indices, k)
            store(weights, term, fma(item(values, k) * load(ratios, term), amount, load(weights, term)))
    else:
        for k in range(item(starts, row), item(starts, row + 1)):
            term = item(indices, k)
            store(weights, term, fma(item(values, k), amount, load(weights, term)))


@helper
def _prefetch_document(rows: Compressed, row: int, documents: Floats) -> None:
    for k in range(item(rows.starts, row), item(rows.starts, row + 1), 16):
        prefetch(rows.indices, k)
        prefetch(rows.values, k)
    for field in range(DOCUMENT_FIELDS):
        prefetch(documents, (row * DOCUMENT_FIELDS + field) * WIDTH)


@kernel
def dual_pass(
    loss: int, rows: Compressed, state: State, order: Indices, seed: int, sums: NDArray[np.float64]
) -> None:
    """Visit the documents in a random order. Adds sum |change in score| and sum |score| to sums (2, WIDTH)."""
    documents, lanes, weights, ratios = state
    count = len(order)
    shuffle(order, count, seed)
    variance, running = load(lanes, VARIANCE), load(lanes, RUNNING) > 0.0
    intercept, intercept_ratio = load(lanes, INTERCEPT), load(lanes, INTERCEPT_RATIO)
    for visit in range(count):
        _prefetch_document(rows, np.int64(item(order, min(visit + 2, count - 1))), documents)
        row = np.int64(item(order, visit))
        at = row * DOCUMENT_FIELDS
        signed = load(documents, at + SIGNED_WEIGHT)
        live = running & (magnitude(signed) > 0.0)
        if not bits(live):
            continue
        y, cost = where(signed > 0.0, 1.0, -1.0), where(live, magnitude(signed) * variance, 0.0)
        norm = load(documents, at + NORM) + intercept_ratio
        dual, last = load(documents, at + DUAL), load(documents, at + MARGIN)
        margin = y * (dot(rows, row, weights) + (intercept + load(documents, at + OFFSET)))
        best = where(live, _best_dual(loss, y, cost, norm, margin - norm * dual, last), dual)
        step = best - dual
        if bits(magnitude(step) > 0.0):
            _add_row(rows, row, y * step, weights, ratios)
            intercept = fma(y * step, intercept_ratio, intercept)
            store(documents, at + DUAL, best)
        moved = fma(norm, step, margin)
        store(documents, at + MARGIN, where(live, moved, last))
        # A support vector returns to the same margin at every visit, so its own move counts too.
        accumulate(sums, 0, where(live, maximum(magnitude(moved - last), magnitude(norm * step)), 0.0))
        accumulate(sums, 1, where(live, magnitude(moved), 0.0))
    store(lanes, INTERCEPT, intercept)
