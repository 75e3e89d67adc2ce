"""Covariance matrices as operators. Only `Dense` stores p × p numbers."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg, signal

from widesift._types import Floats
from widesift.recipe.arguments import check_count, check_number


class Covariance(ABC):
    """A positive definite Σ. `cov @ B` is ΣB, and `numpy.asarray(cov)` forms the matrix.

    Attributes
    ----------
    variances : ndarray of shape (p,)
    eigenvalue_bounds : (float, float)
        No eigenvalue lies outside these. They are attained for `Dense` and `Diagonal`.
    """

    variances: Floats
    eigenvalue_bounds: tuple[float, float]

    @abstractmethod
    def _times(self, B: Floats) -> Floats: ...

    @abstractmethod
    def _solve(self, B: Floats) -> Floats: ...

    @abstractmethod
    def draw(self, n: int, rng: np.random.Generator) -> Floats:
        """n rows from N(0, Σ)."""

    def solve(self, B: ArrayLike) -> Floats:
        """Σ⁻¹B."""
        return self._solve(self._columns(B)).reshape(np.shape(B))

    def __matmul__(self, B: ArrayLike) -> Floats:
        return self._times(self._columns(B)).reshape(np.shape(B))

    def __len__(self) -> int:
        return len(self.variances)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        return np.asarray(self._times(np.eye(len(self))), dtype=dtype)

    def _columns(self, B: ArrayLike) -> Floats:
        values = np.asarray(B, dtype=np.float64)
        if values.ndim not in (1, 2) or len(values) != len(self):
            raise ValueError(f"a covariance of {len(self)} features needs as many rows, not {values.shape}")
        return values.reshape(len(self), -1)


class Diagonal(Covariance):
    """Independent features with these variances."""

    def __init__(self, variances: ArrayLike) -> None:
        self.variances = _read_variances(variances, np.size(variances))
        self.eigenvalue_bounds = float(self.variances.min()), float(self.variances.max())

    def _times(self, B: Floats) -> Floats:
        return np.asarray(B * self.variances[:, None])

    def _solve(self, B: Floats) -> Floats:
        return np.asarray(B / self.variances[:, None])

    def draw(self, n: int, rng: np.random.Generator) -> Floats:
        rows = rng.standard_normal((n, len(self)))
        rows *= np.sqrt(self.variances)
        return rows


class Dense(Covariance):
    """Any symmetric positive definite matrix."""

    def __init__(self, matrix: ArrayLike) -> None:
        self._matrix = values = np.array(matrix, dtype=np.float64)
        if values.ndim != 2 or not 0 < len(values) == values.shape[1] or not np.isfinite(values).all():
            raise ValueError(f"a covariance must be a square of finite numbers; its shape is {values.shape}")
        if np.abs(values - values.T).max() > 1e-10 * np.abs(values).max():
            raise ValueError("a covariance must be symmetric, and this one differs from its transpose")
        low, high = np.linalg.eigvalsh(values)[[0, -1]].tolist()
        if low <= high * len(values) * np.finfo(float).eps:
            raise ValueError(
                f"a covariance must be positive definite, but its eigenvalues run from {low:.3g} to "
                f"{high:.3g}; add to its diagonal, or use LowRank for one estimated from few samples"
            )
        self._root = np.linalg.cholesky(values)
        self.variances, self.eigenvalue_bounds = values.diagonal(), (low, high)

    def _times(self, B: Floats) -> Floats:
        return np.asarray(self._matrix @ B)

    def _solve(self, B: Floats) -> Floats:
        return np.asarray(linalg.cho_solve((self._root, True), B))

    def draw(self, n: int, rng: np.random.Generator) -> Floats:
        return np.asarray(rng.standard_normal((n, len(self))) @ self._root.T)


class Autoregressive(Covariance):
    """AR(1): features i and j have the correlation `correlation` ** |i - j|."""

    def __init__(self, p: int, correlation: float, variances: ArrayLike = 1.0) -> None:
        if not -1 < correlation < 1:
            raise ValueError(f"correlation must lie strictly between -1 and 1, not {correlation!r}")
        self.variances = _read_variances(variances, check_count("p", p))
        self._rho, self._sd = float(correlation), np.sqrt(self.variances)[:, None]
        # The spectral density of the process bounds the eigenvalues of every section of it.
        spread = (1 + abs(self._rho)) / (1 - abs(self._rho))
        self.eigenvalue_bounds = float(self.variances.min() / spread), float(self.variances.max() * spread)

    def _accumulate(self, values: Floats, axis: int) -> Floats:
        return np.asarray(signal.lfilter([1.0], [1.0, -self._rho], values, axis=axis))

    def _times(self, B: Floats) -> Floats:
        B = B * self._sd
        return np.asarray((self._accumulate(B, 0) + self._accumulate(B[::-1], 0)[::-1] - B) * self._sd)

    def _solve(self, B: Floats) -> Floats:
        # The inverse is DᵀWD: D takes a series to its innovations, and W divides by their variances.
        B = B / self._sd
        B[1:] = (B[1:] - self._rho * B[:-1]) / (1 - self._rho**2)
        B[:-1] -= self._rho * B[1:]
        return np.asarray(B / self._sd)

    def draw(self, n: int, rng: np.random.Generator) -> Floats:
        innovations = rng.standard_normal((n, len(self)))
        innovations[:, 1:] *= np.sqrt(1 - self._rho**2)
        return np.asarray(self._accumulate(innovations, 1) * self._sd.T)


class LowRank(Covariance):
    """`base` + LLᵀ, for `loadings` L of shape (p, factors). `base` is variances or a covariance."""

    def __init__(self, loadings: ArrayLike, base: ArrayLike | Covariance = 1.0) -> None:
        self._loadings = L = np.array(loadings, dtype=np.float64)
        if L.ndim != 2 or L.size == 0 or not np.isfinite(L).all():
            raise ValueError(f"loadings must be finite numbers of shape (p, factors); they have {L.shape}")
        self._base = as_covariance(base, len(L))
        self._solved = self._base.solve(L)
        self._core = np.eye(L.shape[1]) + L.T @ self._solved
        self.variances = self._base.variances + (L**2).sum(axis=1)
        low, high = self._base.eigenvalue_bounds
        self.eigenvalue_bounds = low, high + float(np.linalg.eigvalsh(L.T @ L)[-1])

    def _times(self, B: Floats) -> Floats:
        return np.asarray(self._base @ B + self._loadings @ (self._loadings.T @ B))

    def _solve(self, B: Floats) -> Floats:
        """Woodbury's identity."""
        correction = self._solved @ np.linalg.solve(self._core, self._solved.T @ B)
        return np.asarray(self._base.solve(B) - correction)

    def draw(self, n: int, rng: np.random.Generator) -> Floats:
        rows = self._base.draw(n, rng)
        rows += rng.standard_normal((n, len(self._core))) @ self._loadings.T
        return rows


class Equicorrelated(LowRank):
    """Every pair of features has the same correlation, which is at least 0."""

    def __init__(self, p: int, correlation: float, variances: ArrayLike = 1.0) -> None:
        shared = check_number("correlation", correlation, below=1)
        values = _read_variances(variances, check_count("p", p))
        super().__init__(np.sqrt(shared * values)[:, None], (1 - shared) * values)


class Blocks(Covariance):
    """Independent runs of features, each with its own covariance or matrix."""

    def __init__(self, blocks: Iterable[ArrayLike | Covariance]) -> None:
        self._blocks = [block if isinstance(block, Covariance) else Dense(block) for block in blocks]
        if not self._blocks:
            raise ValueError("blocks is empty; give at least one covariance")
        edges = pairwise(accumulate(map(len, self._blocks), initial=0))
        self._runs = [(block, slice(*edge)) for block, edge in zip(self._blocks, edges, strict=True)]
        self.variances = np.concatenate([block.variances for block in self._blocks])
        lows, highs = zip(*(block.eigenvalue_bounds for block in self._blocks), strict=True)
        self.eigenvalue_bounds = min(lows), max(highs)

    def _times(self, B: Floats) -> Floats:
        return np.vstack([block._times(B[run]) for block, run in self._runs])

    def _solve(self, B: Floats) -> Floats:
        return np.vstack([block._solve(B[run]) for block, run in self._runs])

    def draw(self, n: int, rng: np.random.Generator) -> Floats:
        return np.hstack([block.draw(n, rng) for block in self._blocks])


def as_covariance(value: ArrayLike | Covariance, p: int) -> Covariance:
    """A covariance of p features from itself, a variance, p variances or a matrix."""
    if not isinstance(value, Covariance):
        value = Diagonal(_read_variances(value, p)) if np.ndim(value) < 2 else Dense(value)
    if len(value) != p:
        raise ValueError(f"the covariance is of {len(value)} features, but there are {p}")
    return value


def _read_variances(variances: ArrayLike, p: int) -> Floats:
    values = np.asarray(variances, dtype=np.float64)
    if p == 0 or values.shape not in ((), (p,)):
        raise ValueError(f"variances must be one number or one for each of {p} features, not {values.shape}")
    if not (np.isfinite(values) & (values > 0)).all():
        raise ValueError("variances must be finite and above 0; leave out the constant features")
    return np.full(p, values)
