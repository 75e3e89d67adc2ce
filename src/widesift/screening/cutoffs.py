"""How many features of the ranking to keep."""

import math

import numpy as np

from widesift._types import Floats

# The ratio rule keeps at least this many, as one dominant feature would otherwise be the whole answer.
FEWEST = 5


def ratio_cutoff(ranked_scores: Floats, n: float) -> int:
    """The d in [5, n] that maximises score_(d) / score_(d+1), over positive scores."""
    positive = ranked_scores[ranked_scores > 0]
    if len(positive) <= FEWEST:
        return len(positive)
    last = max(FEWEST, min(int(n), len(positive) - 1))
    ratios = positive[FEWEST - 1 : last] / positive[FEWEST : last + 1]
    return FEWEST + int(np.argmax(ratios >= ratios.max() * (1 - 1e-10)))


def textbook_cutoff(n: float) -> int:
    """⌊n / log n⌋."""
    return max(1, int(n / math.log(max(n, 2.0))))


def generous_cutoff(n: float, *, is_loose: bool = False) -> int:
    """What a classifier keeps before its fit: enough that screening costs little accuracy, or if loose, none.

    Past 10,000 samples the screen is reliable, and 3,000 features let the fit run from a Gram matrix.
    """
    return 3_000 if n > 10_000 else int(min(max(10 * n, 3_000), 10_000)) * (5 if is_loose else 1)
