"""The closed-form scores of Lemma 2."""

import numpy as np
from numpy.typing import ArrayLike

from widesift._types import Floats


def optimal_scores(counts: ArrayLike) -> Floats:
    """Scores Θ with Θᵀ diag(counts) Θ = nI and countsᵀΘ = 0.

    Parameters
    ----------
    counts : array-like of shape (K,)
        The size, or total weight, of each class.

    Returns
    -------
    ndarray of shape (K, K - 1)
        Column l contrasts the first l + 1 classes (positive) with the next one (negative).
    """
    sizes = np.asarray(counts, dtype=np.float64)
    if sizes.ndim != 1 or len(sizes) < 2 or not (np.isfinite(sizes) & (sizes > 0)).all():
        raise ValueError(f"counts must be a positive number for each of two or more classes, not {counts!r}")
    running = sizes.cumsum()
    n, before, through, size = running[-1], running[:-1], running[1:], sizes[1:]
    column = np.arange(len(size))
    scores: Floats = (np.arange(len(sizes))[:, None] <= column) * np.sqrt(n * size / (before * through))
    scores[column + 1, column] = -np.sqrt(n * before / (size * through))
    return scores
