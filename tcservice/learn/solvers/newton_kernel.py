"""The compiled parts of a proximal Newton step on one problem's working set of terms."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tcservice.learn.solvers.compiling import helper, kernel
from tcservice.learn.solvers.lanes import (
    WIDTH,
    Floats,
    fma,
    item,
    load,
    magnitude,
    maximum,
    sqrt,
    store,
    total,
    where,
)
from tcservice.learn.solvers.losses import derivatives, value
from tcservice.learn.solvers.sparse import Compressed, Indices, shuffle

Doubles = NDArray[np.float64]

# Rows of the table of documents, (DOCUMENT_FIELDS, n padded to whole vectors).
SIGNED_WEIGHT, SCORE, SLOPE, ROOT, CHANGE, RESIDUAL = range(6)
DOCUMENT_FIELDS = 6
# Rows of the table of working terms.
START, L1, L2, GRADIENT, DIAGONAL, DROPPED, GOAL = range(7)
TERM_FIELDS = 7


@kernel
def evaluate(loss: int, documents: Floats, length: float) -> tuple[float, float]:
    """The loss and the total curvature at SCORE + length * CHANGE. Fills SLOPE and ROOT for that point."""
    blocks = documents.shape[1] // WIDTH
    loss_sum = curvature_sum = 0.0
    for block in range(blocks):
        signed = load(documents, SIGNED_WEIGHT * blocks + block)
        y, weight = where(signed > 0.0, 1.0, -1.0), magnitude(signed)
        score = fma(length, load(documents, CHANGE * blocks + block), load(documents, SCORE * blocks + block))
        pull, curvature = derivatives(loss, y * score, y)
        curvature = weight * curvature
        store(documents, SLOPE * blocks + block, 0.0 - signed * pull)
        store(documents, ROOT * blocks + block, sqrt(curvature))
        loss_sum += total(weight * value(loss, y * score, y))
        curvature_sum += total(curvature)
    return loss_sum, curvature_sum


def total_loss(loss: int, signed_weight: Floats, scores: Floats) -> float:
    documents = np.zeros((DOCUMENT_FIELDS, -(-len(scores) // WIDTH) * WIDTH), np.float32)
    documents[SIGNED_WEIGHT, : len(scores)], documents[SCORE, : len(scores)] = signed_weight, scores
    return evaluate(loss, documents, 0.0)[0]


@kernel
def linearise(
    columns: Compressed, terms: Indices, documents: Floats, cut: float, table: Doubles, model: Compressed
) -> None:
    """Fill GRADIENT, DIAGONAL and DROPPED, and write the columns times ROOT into `model`."""
    slopes, roots = documents[SLOPE], documents[ROOT]
    starts, indices, values = model
    end = np.uint64(0)
    threshold = np.float32(cut)
    starts[0] = 0
    for place in range(len(terms)):
        gradient = 0.0
        diagonal = kept = np.float32(0)
        for k in range(columns.starts[terms[place]], columns.starts[terms[place] + 1]):
            row, x = item(columns.indices, k), item(columns.values, k)
            root = roots[row]
            gradient += x * slopes[row]
            x *= root
            diagonal += x * x
            indices[end], values[end] = row, x
            end += np.uint64(root > threshold)
        while end & np.uint64(3):
            indices[end], values[end] = 0, 0
            end += np.uint64(1)
        starts[place + 1] = end
        for k in range(starts[place], starts[place + 1], 4):
            a, b, c, d = item(values, k), item(values, k + 1), item(values, k + 2), item(values, k + 3)
            kept += (a * a + b * b) + (c * c + d * d)
        table[GRADIENT, place] = gradient
        table[DIAGONAL, place] = max(diagonal, kept) + 1e-20
        table[DROPPED, place] = table[DIAGONAL, place] - kept


@helper
def _column_dot(model: Compressed, place: int, vector: Floats) -> float:
    starts, indices, values = model
    a = b = c = d = np.float32(0)
    k, end = item(starts, place), item(starts, place + 1)
    while k < end:
        a += item(values, k) * vector[item(indices, k)]
        b += item(values, k + 1) * vector[item(indices, k + 1)]
        c += item(values, k + 2) * vector[item(indices, k + 2)]
        d += item(values, k + 3) * vector[item(indices, k + 3)]
        k += 4
    return (a + b) + (c + d)


@helper
def _add_column(matrix: Compressed, column: int, amount: float, vector: Floats) -> None:
    starts, indices, values = matrix
    factor = np.float32(amount)
    for k in range(item(starts, column), item(starts, column + 1)):
        vector[item(indices, k)] += factor * item(values, k)


@kernel
def descend(
    model: Compressed, table: Doubles, residual: Floats, order: Indices, seed: int, share: float, cap: int
) -> int:
    """Minimise the quadratic model plus the penalty by coordinate descent, into GOAL."""
    count = len(order)
    gained = 0.0
    for sweep in range(cap):
        shuffle(order, count, seed * cap + sweep)
        gain, kept = 0.0, 0
        for visit in range(count):
            j = np.int64(order[visit])
            z, l1, diagonal = table[GOAL, j], table[L1, j], table[DIAGONAL, j]
            inverse = 1 / (diagonal + table[L2, j])
            slope = table[GRADIENT, j] + table[DROPPED, j] * (z - table[START, j])
            pull = diagonal * z - slope - _column_dot(model, j, residual)
            best = (pull - max(min(pull, l1), -l1)) * inverse
            if best != z:
                table[GOAL, j] = best
                _add_column(model, j, best - z, residual)
                gain += (best - z) ** 2 * (diagonal + table[L2, j])
            order[kept] = j
            kept += (z != 0) | (abs(pull) > 0.8 * l1)
        count = kept
        gained += gain
        if gain <= share * gained:
            break
    return sweep + 1


@kernel
def combine(columns: Compressed, terms: Indices, table: Doubles, out: Floats) -> None:
    """Add to `out` the change in the scores from START to GOAL."""
    for place in range(len(terms)):
        if table[GOAL, place] != table[START, place]:
            _add_column(columns, np.int64(terms[place]), table[GOAL, place] - table[START, place], out)
