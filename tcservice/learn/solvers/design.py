"""The document-term matrix in the layouts that the kernels read."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from tcservice.errors import TcError
from tcservice.learn.solvers.lanes import Floats
from tcservice.learn.solvers.sparse import Compressed


class Design:
    """A matrix of n documents by d terms. Make one and use it for every fit: layouts are built once.

    Inside the solvers, terms are numbered by falling document frequency. The weights of frequent terms then
    share memory pages, and neighbouring columns have equal lengths, which keeps branches predictable.
    """

    def __init__(self, matrix: Any) -> None:
        self.matrix = sparse.csr_array(matrix, dtype=np.float32)
        if not self.matrix.has_canonical_format:
            self.matrix = self.matrix.copy()
            self.matrix.sum_duplicates()
        if not np.isfinite(self.matrix.data).all():
            raise TcError("The document vectors hold a value that is infinite or not a number. Remove it.")
        self.documents, self.terms = self.matrix.shape
        frequency = np.zeros(self.terms, np.int64)
        np.add.at(frequency, self.matrix.indices, 1)  # bincount would copy the indices to 64 bits.
        self.order = np.argsort(-frequency, kind="stable")  # The solvers' term k is the matrix's order[k].
        self.rank = np.argsort(self.order).astype(np.uint32)

    @cached_property
    def rows(self) -> Compressed:
        values = np.require(self.matrix.data, requirements=["C", "W"])  # A read-only array is another type.
        return Compressed(self.matrix.indptr.astype(np.int64), self.rank[self.matrix.indices], values)

    @cached_property
    def columns(self) -> Compressed:
        """The d terms, then a column of ones for the intercept."""
        ranked = (self.matrix.data, self.rank[self.matrix.indices].view(np.int32), self.matrix.indptr)
        columns = sparse.csr_array(ranked, shape=self.matrix.shape).tocsc()
        del ranked
        starts = np.append(columns.indptr.astype(np.int64), columns.nnz + self.documents)
        indices = np.append(columns.indices.astype(np.uint32), np.arange(self.documents, dtype=np.uint32))
        return Compressed(starts, indices, np.append(columns.data, np.ones(self.documents, np.float32)))

    def restore(self, weights: Floats) -> Floats:
        """Weights in the solvers' order, put back in the matrix's."""
        return weights.take(self.rank)
