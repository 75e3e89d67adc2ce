"""The problem on a few columns, held in whichever form makes it cheapest.

A form keeps a *state* that is affine in B, such as the residual, from which the gradient follows.
"""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np

from widesift._types import Floats, Index
from widesift.matrix.sparse import Sparse, add_product, add_transposed_product
from widesift.scoring.sweeps import PANEL, panel_grams, sweep_panels, sweep_sparse

# Below this many responses a sweep is bound by memory, not arithmetic.
MEMORY_BOUND = 6
# A stored value costs about this many times the arithmetic of a dense cell.
SPARSE_PREMIUM = 8


class WorkingSet(ABC):
    size: int  # columns
    n_rows: int

    @abstractmethod
    def take(self, columns: Index) -> "WorkingSet": ...

    @abstractmethod
    def state(self, B: Floats) -> Floats: ...

    @abstractmethod
    def gradient(self, state: Floats) -> Floats:
        """XᵀR, (columns, q)."""

    @abstractmethod
    def rss(self, B: Floats, state: Floats) -> float:
        """‖R‖²."""

    @abstractmethod
    def sweep(self, B: Floats, state: Floats, weights: Floats, ridge: float, shift: float) -> None: ...

    @abstractmethod
    def sweep_cells(self) -> int:
        """The multiply-adds of a sweep, per response."""

    @abstractmethod
    def gram(self) -> tuple[Floats, Floats]:
        """XᵀX and XᵀY."""

    def samples(self) -> tuple[Floats, Floats] | None:
        """Xᵀ and Yᵀ, if this form can give them."""
        return None

    def check(self, part: "WorkingSet", columns: Index, B: Floats) -> tuple[Floats, float]:
        """The gradient of every column, and ‖R‖², when B is on `part`, which is `take(columns)`."""
        state = part.state(B)
        return self.gradient(state), part.rss(B, state)


class DenseSet(WorkingSet):
    def __init__(self, X: Floats, Y: Floats) -> None:
        self.X, self.Y = X, Y
        self.size, self.n_rows = X.shape

    def take(self, columns: Index) -> "DenseSet":
        return DenseSet(self.X.take(columns, axis=0), self.Y)

    def state(self, B: Floats) -> Floats:
        return np.asarray(self.Y - B.T @ self.X)

    def gradient(self, state: Floats) -> Floats:
        return self.X @ state.T

    def rss(self, B: Floats, state: Floats) -> float:
        return float(np.vdot(state, state))

    @cached_property
    def _grams(self) -> Floats:
        return panel_grams(self.X)

    def sweep(self, B: Floats, state: Floats, weights: Floats, ridge: float, shift: float) -> None:
        sweep_panels(self.X, self._grams, False, B, state, weights, ridge, shift)

    def sweep_cells(self) -> int:
        return 2 * self.X.size

    def gram(self) -> tuple[Floats, Floats]:
        return self.X @ self.X.T, self.X @ self.Y.T

    def samples(self) -> tuple[Floats, Floats]:
        return self.X, self.Y


class GramSet(WorkingSet):
    """For tall data: n drops out. The state is the gradient itself."""

    def __init__(self, G: Floats, C: Floats, total: float) -> None:
        self.G, self.C, self.total = G, C, total
        self.size, self.n_rows = len(G), 0

    def take(self, columns: Index) -> "GramSet":
        if len(columns) == self.size:
            return self
        return GramSet(self.G.take(columns, axis=0).take(columns, axis=1), self.C[columns], self.total)

    def state(self, B: Floats) -> Floats:
        return np.ascontiguousarray(self.C.T - B.T @ self.G)

    def gradient(self, state: Floats) -> Floats:
        return np.ascontiguousarray(state.T)

    def rss(self, B: Floats, state: Floats) -> float:
        return self.total - float(np.vdot(B, self.C + state.T))

    def check(self, part: WorkingSet, columns: Index, B: Floats) -> tuple[Floats, float]:
        spread = np.zeros_like(self.C)
        spread[columns] = B
        state = self.state(spread)
        return self.gradient(state), self.rss(spread, state)

    @cached_property
    def _grams(self) -> Floats:
        rows = np.arange(self.size)[:, None]
        return np.take_along_axis(
            self.G, np.minimum(rows // PANEL * PANEL + np.arange(PANEL), self.size - 1), 1
        )

    def sweep(self, B: Floats, state: Floats, weights: Floats, ridge: float, shift: float) -> None:
        sweep_panels(self.G, self._grams, True, B, state, weights, ridge, shift)

    def sweep_cells(self) -> int:
        return self.G.size

    def gram(self) -> tuple[Floats, Floats]:
        return self.G, self.C


class SparseSet(WorkingSet):
    """X = S - basisᵀ loadingsᵀ, where S is sparse and the orthonormal `basis` is what is projected out."""

    def __init__(self, S: Sparse, loadings: Floats, curvatures: Floats, basis: Floats, Y: Floats) -> None:
        self.S, self.loadings, self.curvatures, self.basis, self.Y = S, loadings, curvatures, basis, Y
        self.n_rows, self.size = S.shape

    @classmethod
    def project(cls, S: Sparse, basis: Floats, Y: Floats) -> "SparseSet":
        loadings = np.zeros((S.shape[1], len(basis)))
        add_transposed_product(*S.arrays, np.ascontiguousarray(basis.T), loadings)
        owner = np.repeat(np.arange(S.shape[1]), np.diff(S.starts))
        curvatures = np.bincount(owner, S.data**2, S.shape[1]) - (loadings**2).sum(axis=1)
        return cls(S, loadings, curvatures, basis, Y)

    def take(self, columns: Index) -> "SparseSet":
        return SparseSet(
            self.S.take(columns), self.loadings[columns], self.curvatures[columns], self.basis, self.Y
        )

    def state(self, B: Floats) -> Floats:
        state = np.concatenate(
            [self.Y.T, self.loadings.T @ B], out=np.empty((self.n_rows + len(self.basis), len(self.Y)))
        )
        add_product(*self.S.arrays, -B, state)
        return state

    def gradient(self, state: Floats) -> Floats:
        gradient: Floats = self.loadings @ state[self.n_rows :]
        add_transposed_product(*self.S.arrays, state, gradient)
        return gradient

    def rss(self, B: Floats, state: Floats) -> float:
        raw, projected = state[: self.n_rows], state[self.n_rows :]
        return float(np.vdot(raw, raw)) - float(np.vdot(projected, projected))

    def sweep(self, B: Floats, state: Floats, weights: Floats, ridge: float, shift: float) -> None:
        sweep_sparse(*self.S.arrays, self.loadings, self.curvatures, B, state, weights, ridge, shift)

    def sweep_cells(self) -> int:
        return 2 * SPARSE_PREMIUM * (self.S.stored + 8 * self.size)

    def gram(self) -> tuple[Floats, Floats]:
        S = self.S.to_scipy()
        return (S.T @ S).toarray(order="C") - self.loadings @ self.loadings.T, S.T @ self.Y.T

    def samples(self) -> tuple[Floats, Floats]:
        return np.ascontiguousarray(self.S.values().T - self.loadings @ self.basis), self.Y
