"""The compiled parts of a proximal Newton step on one problem's working set of terms.

Here the 16 lanes run along the documents, as each problem has a working set of its own.
"""

import numpy as np

from tcservice.learn.solvers.compiling import helper, kernel
from tcservice.learn.solvers.lanes import (
    WIDTH,
    Doubles,
    Floats,
    fma,
    item,
    load,
    magnitude,
    maximum,
    put,
    sqrt,
    store,
    total,
    where,
)
from tcservice.learn.solvers.losses import derivatives, value
from tcservice.learn.solvers.sparse import Compressed, Indices, shuffle

# Rows of the table of documents: y weight; the score; d loss / d score; the root of the curvature;
# the step's change in score; and ROOT times that change while the step is being found.
SIGNED_WEIGHT, SCORE, SLOPE, ROOT, CHANGE, RESIDUAL = range(6)
# Columns of the table of working terms: z now and after the step; the penalty L1 |z| + L2 z^2 / 2;
# the loss's first and second derivatives; and the part of the second that the model's columns leave out.
START, GOAL, L1, L2, GRADIENT, DIAGONAL, DROPPED = range(7)
TERM_FIELDS = 7

_MOST_SWEEPS = 50
_LEAST_CURVATURE = 0.1  # Times the pull. A badly missed document is almost linear, and would allow any step.


def document_table(signed_weight: Floats, scores: Floats) -> Floats:
    """Rows are padded to whole vectors. The last place is spare: it takes the padding of model columns."""
    documents = np.zeros((RESIDUAL + 1, (len(scores) // WIDTH + 1) * WIDTH), np.float32)
    documents[SIGNED_WEIGHT, : len(scores)], documents[SCORE, : len(scores)] = signed_weight, scores
    return documents


@kernel
def evaluate(loss: int, documents: Floats, length: float) -> float:
    """The loss at SCORE + length * CHANGE. Fills SLOPE and ROOT for that point."""
    blocks = documents.shape[1] // WIDTH
    loss_sum = 0.0
    for block in range(blocks):
        signed = load(documents, SIGNED_WEIGHT * blocks + block)
        y, weight = where(signed > 0.0, 1.0, -1.0), magnitude(signed)
        score = fma(length, load(documents, CHANGE * blocks + block), load(documents, SCORE * blocks + block))
        pull, curvature = derivatives(loss, y * score, y)
        curvature = maximum(curvature, pull * _LEAST_CURVATURE)
        store(documents, SLOPE * blocks + block, 0.0 - signed * pull)
        store(documents, ROOT * blocks + block, sqrt(weight * curvature))
        loss_sum += total(weight * value(loss, y * score, y))
    return loss_sum


@kernel
def advance(documents: Floats, length: float) -> tuple[float, float]:
    """Add length * CHANGE to SCORE. Returns sum |CHANGE| and sum |SCORE| over the documents with weight."""
    blocks = documents.shape[1] // WIDTH
    change_sum = score_sum = 0.0
    for block in range(blocks):
        counted = magnitude(load(documents, SIGNED_WEIGHT * blocks + block)) > 0.0
        change = load(documents, CHANGE * blocks + block)
        score = fma(length, change, load(documents, SCORE * blocks + block))
        store(documents, SCORE * blocks + block, score)
        change_sum += total(where(counted, magnitude(change), 0.0))
        score_sum += total(where(counted, magnitude(score), 0.0))
    return change_sum, score_sum


@kernel
def penalty(table: Doubles, length: float) -> tuple[float, float]:
    """At `length` of the way from START to GOAL: the penalty, and the loss's change to first order."""
    penalty_sum = change = 0.0
    for j in range(len(table)):
        move = length * (table[j, GOAL] - table[j, START])
        z = table[j, START] + move
        penalty_sum += table[j, L1] * abs(z) + 0.5 * table[j, L2] * z * z
        change += table[j, GRADIENT] * move
    return penalty_sum, change


@kernel
def linearise(
    columns: Compressed, terms: Indices, documents: Floats, cut: float, table: Doubles, model: Compressed
) -> None:
    """Fill the terms' derivatives, and write into `model` the columns times ROOT: the Hessian's factor.

    A document whose ROOT is at most `cut` counts on the Hessian's diagonal only. The gradient is exact, so
    that cannot move the optimum. Each column is padded to a multiple of four.
    """
    size = documents.shape[1]
    starts, indices, values = model
    starts[0] = end = 0
    for j in range(len(terms)):
        gradient, diagonal, dropped = 0.0, np.float32(0), np.float32(0)
        for k in range(columns.starts[terms[j]], columns.starts[terms[j] + 1]):
            row, x = item(columns.indices, k), item(columns.values, k)
            gradient += x * item(documents, SLOPE * size + row)
            root = item(documents, ROOT * size + row)
            x *= root
            diagonal += x * x
            put(indices, end, row)
            put(values, end, x)
            end += root > np.float32(cut)
            dropped += x * x * np.float32(root <= np.float32(cut))
        while end & 3:
            put(indices, end, size - 1)
            put(values, end, 0)
            end += 1
        starts[j + 1] = end
        table[j, GRADIENT], table[j, DIAGONAL], table[j, DROPPED] = (
            gradient,
            diagonal + 1e-20,
            dropped + 1e-20,
        )


@helper
def _column_dot(model: Compressed, j: int, vector: Floats) -> np.float32:
    starts, indices, values = model
    a = b = c = d = np.float32(0)
    k, end = item(starts, j), item(starts, j + 1)
    while k < end:
        a += item(values, k) * item(vector, item(indices, k))
        b += item(values, k + 1) * item(vector, item(indices, k + 1))
        c += item(values, k + 2) * item(vector, item(indices, k + 2))
        d += item(values, k + 3) * item(vector, item(indices, k + 3))
        k += 4
    return (a + b) + (c + d)


@helper
def _add_column(model: Compressed, j: int, amount: np.float32, vector: Floats) -> None:
    starts, indices, values = model
    k, end = item(starts, j), item(starts, j + 1)
    while k < end:
        p, q, r, s = item(indices, k), item(indices, k + 1), item(indices, k + 2), item(indices, k + 3)
        a, b = item(vector, p) + amount * item(values, k), item(vector, q) + amount * item(values, k + 1)
        c, d = item(vector, r) + amount * item(values, k + 2), item(vector, s) + amount * item(values, k + 3)
        vector[p], vector[q], vector[r], vector[s] = a, b, c, d
        k += 4


@helper
def _update(model: Compressed, table: Doubles, j: int, residual: Floats, relax: float) -> tuple[float, bool]:
    """Move one term. Returns twice the gain, about, and whether the term is worth another visit."""
    z, l1, curvature = table[j, GOAL], table[j, L1], table[j, DIAGONAL] + table[j, L2]
    inverse = 1 / curvature
    pull = table[j, DIAGONAL] * z - table[j, GRADIENT] - table[j, DROPPED] * (z - table[j, START])
    pull -= _column_dot(model, np.int64(j), residual)
    best = (pull - max(min(pull, l1), -l1)) * inverse
    further = z + relax * (best - z)
    best = further if further * best > 0 else best
    if best != z:
        table[j, GOAL] = best
        _add_column(model, np.int64(j), np.float32(best - z), residual)
    return (best - z) * (best - z) * curvature, (z != 0) | (abs(pull) >= 0.8 * l1)


@kernel
def descend(model: Compressed, table: Doubles, residual: Floats, order: Indices, seed: int) -> None:
    """Minimise the quadratic model plus the penalty, roughly, by coordinate descent into GOAL."""
    count, gained = len(order), 0.0
    for sweep in range(_MOST_SWEEPS):
        if sweep % 3 == 0:  # A fixed order can be very slow; one that lasts a little suits over-relaxation.
            shuffle(order, count, seed * _MOST_SWEEPS + sweep)
        gain, kept = 0.0, 0
        for visit in range(count):
            j = item(order, visit)
            own_gain, keep = _update(model, table, j, residual, 1.5 if sweep else 1.0)
            gain += own_gain
            put(order, kept, j)
            kept += keep
        count, gained = kept, gained + gain
        if gain <= 0.01 * gained:
            break


@kernel
def combine(columns: Compressed, terms: Indices, table: Doubles, out: Floats) -> None:
    """Add to `out` the change in the scores from START to GOAL."""
    for j in range(len(terms)):
        amount = np.float32(table[j, GOAL] - table[j, START])
        if amount != 0:
            for k in range(columns.starts[terms[j]], columns.starts[terms[j] + 1]):
                out[item(columns.indices, k)] += amount * item(columns.values, k)
