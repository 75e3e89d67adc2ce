"""Which alphas the path visits, and how many of them one pass over X certifies."""

import math

import numpy as np

from widesift._types import Floats
from widesift.scoring.certificate import FEW_POINTS
from widesift.scoring.problem import Problem
from widesift.scoring.solvers.pairing import SHORT_BATCH

# Newton's method needs a warm start, so alpha never falls by more than this factor in one step.
LONGEST_STEP = 0.5
# One pass certifies the alphas down to this fraction of the first. It reaches further for a few alphas, for
# the last ones if the pool before them sufficed, or for two classes, where passes are most of the work.
# Further still, the pool misses too many columns.
BATCH_REACH, LONG_REACH = 0.7, 0.55
# The residuals and gradient norms of a batch stay within this many cells.
BATCH_CELLS = 1 << 23


def with_stepping_stones(start: float, alphas: Floats) -> tuple[Floats, Floats]:
    """The alphas with others between those too far apart, and which of the result were asked for."""
    steps, wanted = [], []
    for alpha in alphas.tolist():
        count = max(1, math.ceil(math.log(alpha / start) / math.log(LONGEST_STEP) - 1e-9))
        steps += [start * (alpha / start) ** (k / count) for k in range(1, count)] + [alpha]
        wanted += [False] * (count - 1) + [True]
        start = alpha
    return np.array(steps), np.array(wanted)


def next_batch(problem: Problem, alphas: Floats, fell_short: bool) -> list[float]:
    """nα for the first few of `alphas`. `fell_short` is whether the last batch missed some columns."""
    n_rows, p = problem.design.shape
    ahead = alphas[: max(1, BATCH_CELLS // max(p, n_rows * problem.q))] * problem.n
    usual, long = (-ahead).searchsorted((-BATCH_REACH * ahead[0], -LONG_REACH * ahead[0]), "right")
    finishes = long == len(ahead) and not fell_short
    count = long if problem.q == 1 or long <= FEW_POINTS or finishes else usual
    return list(ahead[: count + count % 2 * (count > SHORT_BATCH)].tolist())  # whole pairs
