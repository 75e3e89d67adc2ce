"""The classification rule: classical LDA on the projections XB, and its probabilities."""

from dataclasses import dataclass

import numpy as np

from widesift._types import Floats
from widesift.scoring.problem import Problem, Solutions

# A direction with less than this share of the largest total variance is rounding, not a projection.
NEGLIGIBLE = 1e-12
# The least share of a direction's variance that counts as within classes. A direction with none
# separates perfectly, and must get a large weight rather than be dropped.
WITHIN_FLOOR = 1e-8


@dataclass(frozen=True)
class Rules:
    """One rule per solution. On the canonical axes the pooled within-class covariance is the identity."""

    scalings: Floats  # (solutions, columns, q), from centred columns in X's units to the axes
    centroids: Floats  # (solutions, K, q)
    log_priors: Floats  # (K,); -inf for a class that training lacked


def fit_rules(problem: Problem, solutions: Solutions, n_classes: int, priors: Floats | None) -> Rules:
    variances, directions = np.linalg.eigh(solutions.spread)
    real = variances > np.maximum(NEGLIGIBLE * variances[:, -1:], 1e-280)
    whiten = directions * (real / np.sqrt(np.where(real, variances, 1.0)))[:, None]
    # ΘΘᵀ is n diag(1/n_k) - 11ᵀ, so Θ times `cross` gives the class means of the projections.
    cross = solutions.cross @ whiten
    between, rotation = np.linalg.eigh(cross.transpose(0, 2, 1) @ cross)
    between, rotation = between[:, ::-1], rotation[:, :, ::-1]
    within = np.maximum(1 - between, WITHIN_FLOOR) * problem.n / max(problem.n - len(problem.present), 1.0)
    rotation = rotation * ((between > NEGLIGIBLE) / np.sqrt(within))[:, None]

    centroids = np.zeros((len(solutions), n_classes, problem.q))
    centroids[:, problem.present] = problem.scores @ cross @ rotation
    scalings = (solutions.coefs * problem.design.inverse_scale[solutions.columns, None]) @ (whiten @ rotation)
    shares = np.zeros(n_classes)
    shares[problem.present] = problem.counts if priors is None else priors[problem.present]
    with np.errstate(divide="ignore"):
        return Rules(scalings, centroids, np.log(shares / (shares.sum() or 1.0)))


def axis_signs(centroids: Floats) -> Floats:
    """Signs that put the last class that is off the origin on the positive side of each axis."""
    clear = np.abs(centroids) >= 1e-3 * np.abs(centroids).max(axis=0)
    last = len(centroids) - 1 - clear[::-1].argmax(axis=0)
    return np.where(centroids[last, np.arange(centroids.shape[1])] < 0, -1.0, 1.0)


def intercepts(centroids: Floats, log_priors: Floats) -> Floats:
    """The discriminant score of class k at z is centroids[k] @ z + intercepts[k]."""
    return log_priors - np.einsum("...kq,...kq->...k", centroids, centroids) / 2  # type: ignore[no-any-return]


def surprises(scores: Floats) -> Floats:
    """log(1 + max δ - δ_k) of discriminant scores (..., K). A probability is exp(-sharpness × this).

    The Gaussian posterior, exp(δ), is far too sure of itself when the projections were fitted to the same
    samples. This link keeps its labels and has heavy tails.
    """
    return np.asarray(np.log1p(scores.max(axis=-1, keepdims=True) - scores))


def probabilities(scores: Floats, sharpness: float | Floats) -> Floats:
    odds = np.exp(-sharpness * surprises(scores))
    return odds / odds.sum(axis=-1, keepdims=True)  # type: ignore[no-any-return]
