"""Thresholds from shuffled labels. They hold whatever the features' distributions and the class sizes."""

import math
from collections.abc import Callable

import numpy as np

from widesift._runtime.threads import spans
from widesift._types import Floats, Index
from widesift.matrix import Rows
from widesift.recipe.labels import Labels
from widesift.scoring.problem import Problem

# With the observed labels these make 200, of which the top 10 are exactly 5%.
NOISE_SHUFFLES, NOISE_RANK = 199, 190
# The gradient norms of a group of shuffles stay within this many cells.
SHUFFLE_CELLS = 1 << 22
# Shuffles for a false discovery rate of q, times 1/q: the fewest that are valid cost some power.
FDR_SHUFFLES, CHEAP_FDR_SHUFFLES, CHEAP_CELLS = 2, 10, 10**6
# Equal statistics differ by rounding, and a tie must count against the discovery.
TIE = 1e-9


def noise_alpha(problem: Problem, generator: np.random.Generator) -> float:
    """The 95% point of α_max = max_j ‖x_jᵀY‖ / (n w_j) over shuffled labels.

    It has the scale τ √((K - 1) log p / n) of Theorem 3, and supplies the constant that is left open there.
    """
    _require_unit_weights(problem.design.rows, "alpha='theory'")
    n, p = problem.design.shape
    peaks = []
    for span in spans(NOISE_SHUFFLES, max(1, SHUFFLE_CELLS // max(p, n * problem.q))):
        shuffled = np.array([problem.Y[:, generator.permutation(n)] for _ in range(span.start, span.stop)])
        shuffled = problem.project(shuffled)  # that shortens them, where Y lost its length only once
        shuffled *= np.sqrt(problem.total / np.maximum((shuffled**2).sum(axis=(1, 2)), 1e-300))[:, None, None]
        peaks.append((problem.design.gradient_norms(shuffled) / problem.weights).max(axis=1))
    return float(np.sort(np.concatenate(peaks))[NOISE_RANK - 1]) / problem.n * (1 + TIE)


def fdr_cutoff(
    scores: Floats,
    score: Callable[[Index], Floats],
    labels: Labels,
    rate: float,
    generator: np.random.Generator,
) -> int:
    """The most features whose estimated share of false discoveries is at most `rate`.

    `score` gives every feature's score for other class codes. Shuffles show how many features reach a
    score by chance; one is added to that count, which is what makes the rule valid for few discoveries.
    """
    _require_unit_weights(labels.rows, "k='fdr'")
    cheap = len(labels.rows) * len(scores) <= CHEAP_CELLS
    count = math.ceil((CHEAP_FDR_SHUFFLES if cheap else FDR_SHUFFLES) / rate)
    ordered = np.sort(scores)
    thresholds, chance = ordered * (1 - TIE), np.zeros(len(scores))
    codes, index = labels.codes.copy(), labels.rows.index
    for _ in range(count):
        codes[index] = generator.permutation(codes[index])
        chance += len(scores) - np.sort(score(codes)).searchsorted(thresholds)
    found = len(scores) - ordered.searchsorted(thresholds)
    passing = (1 + chance <= rate * count * found) & (thresholds > 0)
    return int(found[passing].max(initial=0))


def _require_unit_weights(rows: Rows, option: str) -> None:
    if not rows.unit:
        raise ValueError(f"{option} shuffles the labels of samples, so sample_weight may hold only 0 and 1")
