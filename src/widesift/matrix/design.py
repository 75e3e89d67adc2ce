"""The solver's view of X: one fold's rows, imputed, centred, scaled and weighted."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np
from scipy.linalg.blas import dsyrk

from widesift._types import Floats, Index
from widesift.matrix.base import ALL, BLOCK_CELLS, Matrix, Moments, Selector, spans
from widesift.matrix.rows import Rows
from widesift.matrix.sparse import Sparse

T = TypeVar("T")

# A dense design of at most this many cells (8 MB) is decoded once and kept.
KEPT_CELLS = 1 << 20


class Design:
    """X̃ = √weights[:, None] * (X[rows] - mean) * gain, where `gain` is 1/sd, or 1, and 0 if constant.

    With the root of the weights in the rows, a weighted problem is a plain one. Vectors over the rows,
    such as columns and residuals, are the *rows* of the arrays that go in and out.
    """

    def __init__(self, matrix: Matrix, rows: Rows, moments: Moments, standardize: bool) -> None:
        self.matrix, self.rows, self.moments, self.standardize = matrix, rows, moments, standardize
        self.n, self.shape = rows.total, (len(rows), matrix.shape[1])
        varies = moments.sd > 0
        self.gain = varies / np.where(varies, moments.sd, 1.0) if standardize else varies.astype(np.float64)
        self._kept: Floats | None = None
        if not isinstance(matrix, Sparse) and self.shape[0] * self.shape[1] <= KEPT_CELLS:
            self._kept = self.columns(ALL)

    def take(self, columns: Index) -> "Design":
        return Design(self.matrix.take(columns), self.rows, self.moments.take(columns), self.standardize)

    def columns(self, columns: Selector) -> Floats:
        """X̃[:, columns].T, dense."""
        if self._kept is not None:
            return self._kept[columns]
        matrix, mean, gain = self.matrix.take(columns), self.moments.mean[columns], self.gain[columns]
        out = np.empty((matrix.shape[1], self.shape[0]))

        def fill(block: Matrix, span: slice) -> None:
            np.multiply(block.centred(self.rows.selector, mean[span]).T, gain[span, None], out=out[span])

        matrix.scan(fill)
        if not self.rows.unit:
            out *= self.rows.root
        return out

    def sparse_columns(self, columns: Index) -> Sparse | None:
        """X̃[:, columns] up to a multiple of √weights in each column, if X is sparse."""
        if not isinstance(self.matrix, Sparse):
            return None
        mean, gain = self.moments.mean[columns], self.gain[columns]
        return self.matrix.take(columns).shifted(self.rows, mean, gain, self.rows.root)[0]

    def products(self, R: Floats, collect: Callable[[Floats, slice], T]) -> list[T]:
        """`collect(R @ X̃[:, span] / gain[span], span)` for each block of columns.

        The gain is left to the caller, who can often apply it to something smaller.
        """
        weighted = R * self.rows.root
        weighted -= np.outer(weighted.sum(axis=1) / self.n, self.rows.kept)
        return self.matrix.products(self.rows, self.moments, weighted, collect)

    def cross(self, R: Floats) -> Floats:
        """R @ X̃."""
        if self._kept is not None:
            return R @ self._kept.T
        return np.concatenate(self.products(R, lambda block, span: block * self.gain[span]), axis=1)

    def gradient_norms(self, R: Floats) -> Floats:
        """‖R[i] @ x̃_j‖ for a stack of residuals (count, q, rows), as (count, p)."""
        count, q, n_rows = R.shape
        norms = np.empty((count, self.shape[1]))

        def collect(block: Floats, span: slice) -> None:
            stack = block.reshape(count, q, -1)
            if q == 1:
                np.abs(stack[:, 0], out=norms[:, span])
            else:
                np.sqrt(np.einsum("iqj,iqj->ij", stack, stack), out=norms[:, span])

        if self._kept is not None:
            for span in spans(self.shape[1], max(256, BLOCK_CELLS // (count * q))):
                collect(R.reshape(-1, n_rows) @ self._kept[span].T, span)
        else:
            self.products(R.reshape(-1, n_rows), collect)
            norms *= self.gain
        return norms

    def times(self, columns: Index, B: Floats) -> Floats:
        """(X̃[:, columns] @ B).T."""
        if self._kept is not None:
            return B.T @ self._kept[columns]
        matrix = self.matrix.take(columns)
        product = matrix.times(self.rows, self.moments.mean[columns], B * self.gain[columns, None])
        return np.multiply(product.T, self.rows.root, order="C")

    def gram(self, columns: Index, R: Floats) -> tuple[Floats, Floats]:
        """X̃[:, columns].T times itself and times R.T, from one pass over chunks of rows."""
        matrix, mean, gain = self.matrix.take(columns), self.moments.mean[columns], self.gain[columns]
        gram, cross = np.zeros((len(columns), len(columns)), order="F"), np.zeros((len(columns), len(R)))
        for span in spans(self.shape[0], max(512, BLOCK_CELLS // len(columns))):
            chunk = matrix.centred(self.rows.index[span], mean)
            chunk *= gain
            if not self.rows.unit:
                chunk *= self.rows.root[span, None]
            gram = dsyrk(1.0, chunk.T, beta=1.0, c=gram, overwrite_c=True)
            cross += chunk.T @ R[:, span].T
        gram += np.triu(gram, 1).T
        return gram.T, cross
