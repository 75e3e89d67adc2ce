"""Gaussian classes that share a covariance: Assumptions 2 and 3 of the paper."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from widesift._types import Floats, Index
from widesift.recipe.arguments import check_count, check_number, random_generator, read_priors
from widesift.recipe.labels import check_order
from widesift.recipe.scoring_path import scoring_path
from widesift.scoring.objective import optimal_scores
from widesift.theory.bounds import Bounds, compare, largest_correlation
from widesift.theory.covariance import Covariance, LowRank, as_covariance
from widesift.theory.errors import misclassification

# A row of B* below this share of the largest, in standard units, is the rounding of a solve.
ROUNDING = 1e-9


class ClassModel:
    """A population in which class k, of probability `priors[k]`, is N(`means[k]`, `within_cov`).

    Parameters
    ----------
    means : array-like of shape (K, p)
        The classes are 0, ..., K - 1. The overall mean need not be zero.
    within_cov : float, array-like of shape (p,) or (p, p), or Covariance
    priors : array-like of shape (K,), optional
        Equal by default. They are scaled to sum to one.

    Attributes
    ----------
    delta : ndarray of shape (p, K - 1)
        Δ of equation (5).
    total_cov : Covariance
        Σ_T = Σ_W + ΔΔᵀ.
    coef : ndarray of shape (p, K - 1)
        B* = Σ_T⁻¹Δ.
    support : ndarray
        The positions of the non-zero rows of B*.
    tau : float
        τ of Theorem 3.
    """

    def __init__(
        self, means: ArrayLike, within_cov: ArrayLike | Covariance = 1.0, priors: Any = None
    ) -> None:
        self.means = _read_classes("means", means)
        K, p = self.means.shape
        self.within_cov = as_covariance(within_cov, p)
        shares = read_priors(priors, np.arange(K))
        self.priors = np.full(K, 1 / K) if shares is None else shares
        # Taking off one class first leaves exact zeros where the classes agree, whatever the baseline.
        shifts = self.means - self.means[0]
        self._centred = shifts - self.priors @ shifts
        # Equation (5) is Lemma 2's scores, at the priors, applied to the weighted means.
        self.delta = self._centred.T @ (self.priors[:, None] * optimal_scores(self.priors))
        self.total_cov = LowRank(self.delta, self.within_cov)
        self.coef = self.total_cov.solve(self.delta)
        strength = np.linalg.norm(self.coef, axis=1) * np.sqrt(self.total_cov.variances)
        self.coef[strength <= ROUNDING * strength.max()] = 0.0
        self.support: Index = np.flatnonzero(self.coef.any(axis=1))
        self.tau = float(np.sqrt((self.within_cov.variances + (self._centred**2).max(axis=0)).max()))

    @classmethod
    def from_directions(
        cls, directions: ArrayLike, within_cov: ArrayLike | Covariance = 1.0, priors: Any = None
    ) -> Self:
        """The model with means `directions` @ Σ_W. B* is as sparse as the directions, for any covariance."""
        values = _read_classes("directions", directions)
        covariance = as_covariance(within_cov, values.shape[1])
        return cls((covariance @ values.T).T, covariance, priors)

    def sample(self, n: int | Sequence[int], random_state: Any = None) -> tuple[Floats, Index]:
        """X and y of n independent samples or, given a count for each class, of those in random order."""
        rng, K = random_generator(random_state), len(self.priors)
        if np.ndim(n) == 0:
            y = rng.choice(K, check_count("n", n), p=self.priors)
        elif np.shape(n) == (K,):
            counts = [check_count("each count in n", count, least=0) for count in np.asarray(n).tolist()]
            y = rng.permutation(np.repeat(np.arange(K), counts))
        else:
            raise ValueError(f"n must be one number or a count for each of the {K} classes, not {n!r}")
        X = self.within_cov.draw(len(y), rng)
        for row, k in zip(X, y, strict=True):
            row += self.means[k]
        return X, y

    def risk(self, B: ArrayLike) -> float:
        """R(B) = tr (B - B*)ᵀ Σ_T (B - B*), for B as `scoring_path` gives it."""
        miss = self._read_coef(B) - self.coef
        return float(np.vdot(miss, self.total_cov @ miss))

    def estimation_error(self, B: ArrayLike) -> float:
        """‖B - B*‖², in the Frobenius norm."""
        return float(((self._read_coef(B) - self.coef) ** 2).sum())

    @cached_property
    def bayes_error(self) -> float:
        """The least error rate of any classifier."""
        slopes = self.within_cov.solve(self._centred.T).T
        offsets = np.log(self.priors) - (slopes * self._centred).sum(axis=1) / 2
        return self._error(slopes, self._centred @ slopes.T + offsets, np.arange(len(slopes)))

    def error(self, classifier: Any) -> float:
        """The error rate on new samples of a fitted classifier with `coef_`, `intercept_` and `classes_`."""
        K, p = self.means.shape
        if not all(hasattr(classifier, name) for name in ("coef_", "intercept_", "classes_")):
            raise ValueError("classifier must be fitted and linear, with coef_, intercept_ and classes_")
        if getattr(classifier, "normalize_", "none") != "none":
            raise ValueError("a classifier that takes logarithms is not linear in X; use normalize='none'")
        if hasattr(classifier, "support_vectors_") and len(classifier.classes_) > 2:
            raise ValueError("a one-against-one vote has no score for each class; use LinearSVC")
        predicted = self._read_labels(classifier.classes_)
        slopes = np.atleast_2d(np.asarray(classifier.coef_, dtype=np.float64))
        if slopes.shape[1] != p:
            raise ValueError(f"the classifier has {slopes.shape[1]} features, but the model has {p}")
        centres = self.means @ slopes.T + classifier.intercept_
        if len(slopes) == 1:  # of two classes, scikit-learn scores the second against the first
            slopes, centres = np.vstack([np.zeros(p), slopes]), np.hstack([np.zeros((K, 1)), centres])
        return self._error(slopes, centres, predicted)

    def alpha_scale(self, n: int) -> float:
        """Theorem 3's scale for the penalty, τ √((K - 1) log p / n)."""
        p, q = self.coef.shape
        return float(self.tau * np.sqrt(q * np.log(p) / check_count("n", n)))

    def noise_level(self, X: ArrayLike, y: ArrayLike) -> float:
        """‖XᵀE‖_∞,2 / n of a sample, where X is centred and E = Y - XB*."""
        centred, Y = self._regression(X, y)
        return largest_correlation(centred, Y - centred @ self.coef)

    def bounds(self, X: ArrayLike, y: ArrayLike, alpha: float, coef: ArrayLike | None = None) -> Bounds:
        """Both sides of Theorems 1 and 2 and their corollaries. This takes time in proportion to np².

        `coef` is the solution at `alpha` with `standardize=False`, and is computed if left out.
        """
        alpha = check_number("alpha", alpha, positive=True)
        centred, Y = self._regression(X, y)
        if coef is None:
            coef = scoring_path(centred, y, [alpha], standardize=False, tol=1e-10).coef(0)
        return compare(centred, Y, self._read_coef(coef), alpha, self.coef, self.total_cov)

    def _error(self, slopes: Floats, centres: Floats, predicted: Index) -> float:
        """The error of scores with these slopes, whose means in class k are `centres[k]`."""
        contrasts = slopes[1:] - slopes[0]
        spread = contrasts @ (self.within_cov @ contrasts.T)
        return misclassification(centres[:, 1:] - centres[:, :1], spread, predicted, self.priors)

    def _regression(self, X: ArrayLike, y: ArrayLike) -> tuple[Floats, Floats]:
        """Centred X, and Y = ZΘ."""
        check_order(X, y=y)
        values, codes, (K, p) = np.asarray(X, dtype=np.float64), self._read_labels(y), self.means.shape
        if values.shape != (len(codes), p) or not np.isfinite(values).all():
            raise ValueError(f"X must be finite numbers of shape {(len(codes), p)}; it has {values.shape}")
        counts = np.bincount(codes, minlength=K)
        if not counts.all():
            raise ValueError(f"y has no sample of class {counts.argmin()}; the scores need every class")
        return values - values.mean(axis=0), optimal_scores(counts)[codes]

    def _read_labels(self, labels: ArrayLike) -> Index:
        values, K = np.asarray(labels), len(self.priors)
        if values.ndim != 1 or values.dtype.kind not in "biuf" or not np.isin(values, np.arange(K)).all():
            raise ValueError(f"the classes must be numbered from 0 to {K - 1}, as `sample` gives them")
        return values.astype(np.intp)

    def _read_coef(self, B: ArrayLike) -> Floats:
        values = np.asarray(B, dtype=np.float64)
        values = values[:, None] if values.ndim == 1 else values
        if values.shape != self.coef.shape:
            raise ValueError(
                f"B must have the shape {self.coef.shape} of scoring_path(...).coef(i), not {np.shape(B)}"
            )
        return values


def _read_classes(name: str, rows: ArrayLike) -> Floats:
    values = np.array(rows, dtype=np.float64)
    if values.ndim != 2 or len(values) < 2 or values.size == 0 or not np.isfinite(values).all():
        raise ValueError(
            f"{name} must be finite numbers, in a row for each of two or more classes; "
            f"the shape is {values.shape}"
        )
    return values
