"""The class shares of a cohort whose level is unknown.

Standardising a cohort moves its mean to the training mean, which is right only if the classes have the same
shares in both. What is left to show the shares is the shape of the standardised scores. They are a mixture of
the training classes, at any level, closer together or further apart, and with a common covariance.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp

from widesift._types import Floats, Index

# Before the cohort is seen, the training shares count as this many samples.
PRIOR_SAMPLES = 8.0
# Each class is tried as this share of the cohort, beside the training shares.
MAJORITY = 0.85
STEPS, SETTLED = 200, 1e-4
# Two accounts of a cohort conflict if they label over this share of it differently. One is believed if its
# log posterior is higher by the second figure.
CONFLICT, CLEAR = 0.3, 1.0


@dataclass(frozen=True)
class Mixture:
    memberships: Floats  # (samples, K)
    log_posterior: float

    @property
    def shares(self) -> Floats:
        return np.asarray(self.memberships.mean(axis=0))


def estimate_shares(variates: Floats, centroids: Floats, training: Floats, known: Index) -> Floats | None:
    """The shares, or None if two conflicting accounts fit about as well. `known` is a class, or -1."""
    starts = [training, *(MAJORITY * np.eye(len(training)) + (1 - MAJORITY) * training)]
    fits = [_fit_mixture(variates, centroids, training, known, start) for start in starts]
    best = max(fits, key=lambda fit: fit.log_posterior)
    labels = best.memberships.argmax(axis=1)
    rivals = [fit for fit in fits if (fit.memberships.argmax(axis=1) != labels).mean() > CONFLICT]
    if (known < 0).all() and any(fit.log_posterior > best.log_posterior - CLEAR for fit in rivals):
        return None
    return best.shares


def _fit_mixture(
    variates: Floats, centroids: Floats, training: Floats, known: Index, shares: Floats
) -> Mixture:
    """EM, from the separation that would give the scores their spread at those `shares`."""
    (n, q), scores = variates.shape, variates - variates.mean(axis=0)
    total, barred = scores.T @ scores / n, (known[:, None] >= 0) & (known[:, None] != np.arange(len(shares)))
    means = centroids - shares @ centroids
    scale = np.sqrt(np.trace(total) / (q + shares @ (means * means).sum(axis=1)))
    means, within, last = scale * means, scale**2 * np.eye(q), -np.inf
    for _ in range(STEPS):
        root = np.linalg.cholesky(within)
        gaps = (scores[:, None] - means) @ np.linalg.inv(root).T
        logs = np.where(barred, -np.inf, np.log(shares) - (gaps * gaps).sum(axis=2) / 2)
        each = logsumexp(logs, axis=1, keepdims=True)
        memberships = np.exp(logs - each)
        value = float(
            each.sum() - n * np.log(root.diagonal()).sum() + PRIOR_SAMPLES * training @ np.log(shares)
        )
        if abs(value - last) < SETTLED:
            break
        counts, last = memberships.sum(axis=0), value
        shares = (counts + PRIOR_SAMPLES * training) / (n + PRIOR_SAMPLES)
        means, sums, metric = (
            centroids - counts @ centroids / n,
            memberships.T @ scores,
            np.linalg.inv(within),
        )
        means *= max(np.vdot(sums @ metric, means), 0.0) / max(
            counts @ ((means @ metric) * means).sum(axis=1), 1e-300
        )
        within = total + ((means.T * counts) @ means - sums.T @ means - means.T @ sums) / n
        within += 1e-6 * np.trace(total) * np.eye(q)
    return Mixture(memberships, value)
