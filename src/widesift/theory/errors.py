"""The error rate of a linear rule on Gaussian classes."""

import numpy as np
from scipy import special, stats

from widesift._types import Floats, Index

# With this many quasi-random points, an error rate is right to about 0.0005.
POINTS_LOG2 = 16


def misclassification(centres: Floats, spread: Floats, predicted: Index, priors: Floats) -> float:
    """The chance that the highest score is not the true class's.

    The first score is zero. In class k, the others are Gaussian with mean `centres[k]` and covariance
    `spread`. Score i stands for the class `predicted[i]`, and a tie goes to the earlier score.
    """
    truth = np.arange(len(priors))
    if len(spread) == 1:
        margin, sd = centres[:, 0], np.sqrt(max(spread[0, 0], 0.0))
        z = margin / sd if sd > 0 else np.where(margin > 0, np.inf, -np.inf)
        wrong = special.ndtr(-z) * (predicted[0] != truth) + special.ndtr(z) * (predicted[1] != truth)
        return float(priors @ wrong)
    variances, axes = np.linalg.eigh(spread)
    root = (axes * np.sqrt(np.maximum(variances, 0.0)))[:, ::-1]
    # The offset keeps the points, which are multiples of 2⁻³⁰, off zero.
    points = stats.qmc.Sobol(len(spread), bits=30, seed=0).random_base2(POINTS_LOG2) + 2.0**-31
    noise = special.ndtri(points) @ np.vstack([np.zeros(len(root)), root]).T
    winners = ((noise + np.append(0.0, centre)).argmax(axis=1) for centre in centres)
    return float(priors @ [np.mean(predicted[winner] != k) for k, winner in enumerate(winners)])
