"""Learn how sure to be, from out-of-fold scores, and measure the result."""

from dataclasses import dataclass

import numpy as np

from widesift._types import Floats, Index
from widesift.recipe.model import DEFAULT_SHARPNESS
from widesift.scoring.rule import surprises

# The weight, in samples, of a gamma prior on the sharpness. Without it, faultless folds mean certainty.
PRIOR_WEIGHT = 1.0
NEWTON_STEPS, SETTLED = 8, 0.05
# Stands for the infinite surprise of a class that a fold never saw.
UNSEEN = 1e3
SMALLEST_PROBABILITY = 1e-15


@dataclass(frozen=True)
class Losses:
    """Weighted means over the held-out samples, one for each candidate."""

    sharpness: Floats
    error: Floats
    brier: Floats
    log_loss: Floats
    each: Floats  # error + Brier score, (candidates, samples)


def calibrate(
    scores: Floats, truth: Index, weights: Floats, empty: Floats, guess: float = DEFAULT_SHARPNESS
) -> Losses:
    """Fit the link's exponent to each candidate's scores (candidates, samples, K) by maximum likelihood.

    An `empty` candidate has no features, and its scores are the log priors.
    """
    samples = np.arange(len(truth))
    t = surprises(scores)
    t[empty] = np.expm1(t[empty])
    np.minimum(t, UNSEEN, out=t)
    own = t[:, samples, truth]
    informative = weights * (own < UNSEEN)
    observed = (informative * own).sum(axis=1) + PRIOR_WEIGHT / guess

    def link(sharpness: Floats) -> Floats:
        odds = np.exp(np.maximum(t * -sharpness[:, None, None], -200.0))
        return odds / np.einsum("cnk->cn", odds)[:, :, None]  # type: ignore[no-any-return]

    sharpness = np.full(len(scores), guess)
    for _ in range(NEWTON_STEPS):  # on log(expected surprise / observed) = 0, which is nearly linear
        weighted = link(sharpness) * t
        mean, square = np.einsum("cnk->cn", weighted), np.einsum("cnk,cnk->cn", weighted, t)
        expected = (informative * mean).sum(axis=1) + PRIOR_WEIGHT / sharpness
        slope = (informative * (square - mean * mean)).sum(axis=1) + PRIOR_WEIGHT / sharpness**2
        step = np.log(expected / observed) * expected / slope
        sharpness = np.minimum(np.maximum(sharpness + step, sharpness / 4), sharpness * 4)
        if (np.abs(step) < SETTLED * sharpness).all():
            break
    sharpness[empty] = 1.0

    p, share = link(sharpness), weights / weights.sum()
    right, wrong = p[:, samples, truth], scores.argmax(axis=2) != truth
    brier = np.einsum("cnk,cnk->cn", p, p) - 2 * right + 1
    return Losses(
        sharpness,
        error=wrong @ share,
        brier=brier @ share,
        log_loss=-np.log(np.maximum(right, SMALLEST_PROBABILITY)) @ share,
        each=wrong + brier,
    )
