"""Labels shuffled as the study's design allows, and the p-value that follows."""

from collections.abc import Sequence

import numpy as np

from widesift._types import Index
from widesift.selection.measures import Measures


def shuffle_labels(codes: Index, groups: Index | None, generator: np.random.Generator) -> Index:
    """Groups of one class trade their labels whole. A group of several classes shuffles its own.

    These shuffles are closed under composition and one is drawn uniformly, which makes the test exact.
    """
    if groups is None:
        return generator.permutation(codes)
    label = np.empty(groups.max() + 1, dtype=np.intp)
    label[groups] = codes
    mixed = np.bincount(groups, codes != label[groups]) > 0
    label[~mixed] = generator.permutation(label[~mixed])
    within = np.empty_like(codes)
    within[groups.argsort(kind="stable")] = codes[np.lexsort((generator.permutation(len(codes)), groups))]
    return np.where(mixed[groups], within, label[groups])


def statistic(measures: Measures) -> tuple[float, float]:
    """Less is better: the balanced error above its baseline, and then the AUC.

    The AUC tells apart rules that always name the largest class. Rounding keeps true ties tied.
    """
    excess = measures.balanced_error - measures.balanced_baseline_error
    return round(excess, 10), -round(float(np.nan_to_num(measures.auc)), 10)


def p_value(observed: tuple[float, float], shuffled: Sequence[tuple[float, float]]) -> float:
    """The observed labels count as one of the shuffles, and ties count against them."""
    return (1 + sum(other <= observed for other in shuffled)) / (1 + len(shuffled))
