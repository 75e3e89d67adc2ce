"""Labels shuffled as the study's design allows, and the p-value that follows."""

from collections.abc import Sequence

import numpy as np

from widesift._types import Index
from widesift.selection.measures import Measures


def shuffle_rows(codes: Index, groups: Index | None, generator: np.random.Generator) -> Index:
    """The row from which each row takes its label and its covariates.

    Groups of one class trade theirs whole, and a group of several classes shuffles its own. These shuffles
    of the labels are closed under composition and one is drawn uniformly, which makes the test exact.
    """
    if groups is None:
        return generator.permutation(len(codes))
    sizes = np.bincount(groups)
    label, giver = np.empty(len(sizes), dtype=np.intp), np.arange(len(sizes))
    label[groups] = codes
    pure = (np.bincount(groups, codes != label[groups]) == 0) & (sizes > 0)
    giver[pure] = generator.permutation(giver[pure])
    members, starts = np.lexsort((generator.permutation(len(codes)), groups)), sizes.cumsum() - sizes
    place = groups.argsort(kind="stable").argsort() - starts[groups]
    # A group that is larger than its giver takes the giver's rows in turn.
    return np.asarray(members[starts[giver[groups]] + place % sizes[giver[groups]]])


def statistic(measures: Measures) -> tuple[float, float]:
    """Less is better: the balanced error above its baseline, and then the AUC below its own.

    The AUC tells apart rules that always name the largest class. Rounding keeps true ties tied.
    """
    excess = measures.balanced_error - measures.balanced_baseline_error
    return round(excess, 10), -round(float(np.nan_to_num(measures.auc - measures.baseline_auc)), 10)


def p_value(observed: tuple[float, float], shuffled: Sequence[tuple[float, float]]) -> float:
    """The observed labels count as one of the shuffles, and ties count against them."""
    return (1 + sum(other <= observed for other in shuffled)) / (1 + len(shuffled))
