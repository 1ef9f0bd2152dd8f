"""Compiled products of a compressed sparse matrix with lanes, and the shuffle that orders a pass."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tcservice.learn.solvers.compiling import helper, kernel
from tcservice.learn.solvers.lanes import WIDTH, Floats, Lanes, bits, fma, item, load, magnitude, splat, store

Indices = NDArray[np.uint32]


class Compressed(NamedTuple):
    """A matrix by rows or by columns. Line k is indices[starts[k]:starts[k + 1]], with its values."""

    starts: NDArray[np.int64]
    indices: Indices
    values: Floats


@helper
def dot(matrix: Compressed, line: int, table: Floats) -> Lanes:
    """sum_k value_k * table[index_k]. Four running sums hide the latency of the additions."""
    starts, indices, values = matrix
    k, end = item(starts, line), item(starts, line + 1)
    a = b = c = d = splat(0.0)
    while k + 4 <= end:
        a = fma(item(values, k), load(table, item(indices, k)), a)
        b = fma(item(values, k + 1), load(table, item(indices, k + 1)), b)
        c = fma(item(values, k + 2), load(table, item(indices, k + 2)), c)
        d = fma(item(values, k + 3), load(table, item(indices, k + 3)), d)
        k += 4
    while k < end:
        a = fma(item(values, k), load(table, item(indices, k)), a)
        k += 1
    return (a + b) + (c + d)


@kernel
def multiply(matrix: Compressed, table: Floats, out: Floats) -> None:
    """out = matrix @ table, both of WIDTH columns."""
    for line in range(len(matrix.starts) - 1):
        store(out, line, dot(matrix, line, table))


@kernel
def find_large_products(
    matrix: Compressed, table: Floats, floors: Floats, lines: Indices, products: Floats, counts: Indices
) -> None:
    """List for each lane the lines, and their products, where |matrix @ table| exceeds the lane's floor."""
    floor = load(floors, 0)
    last = lines.shape[1] - 1  # The caller leaves one spare place, which serves as scratch.
    for line in range(last):
        product = dot(matrix, line, table)
        large = bits(magnitude(product) > floor)
        if large:
            store(products, line, product)
            for lane in range(WIDTH):
                lines[lane, counts[lane]] = line
                counts[lane] += (large >> lane) & 1


@helper
def shuffle(order: Indices, count: int, seed: int) -> None:
    """Permute order[:count] with a linear congruential generator of our own, the same in every release."""
    state = np.uint64(seed)
    for k in range(count):
        state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        other = ((state >> np.uint64(32)) * np.uint64(k + 1)) >> np.uint64(32)
        order[k], order[other] = order[other], order[k]
