"""The screen on its own: score every feature, and choose how many to keep."""

from dataclasses import dataclass, replace
from typing import Any

from widesift._types import Floats, Index
from widesift.matrix import Table
from widesift.recipe.arguments import (
    check_choice,
    check_count,
    check_number,
    find_features,
    random_generator,
    read_slices,
)
from widesift.recipe.labels import read_labels
from widesift.recipe.thresholds import fdr_cutoff
from widesift.screening.cutoffs import FEWEST, ratio_cutoff, textbook_cutoff
from widesift.screening.statistics import STATISTICS, Association, associate, rank

DEFAULT_FDR = 0.05


@dataclass(frozen=True)
class Ranking:
    """Each feature's test and score, and how many of the best are kept."""

    association: Association
    scores: Floats
    n_selected: int


def rank_features(
    table: Table,
    y: Any,
    sample_weight: Any = None,
    *,
    statistic: str,
    k: int | str,
    fdr: float,
    n_slices: Any,
    random_state: Any,
    categorical: Any = "auto",
) -> Ranking:
    """The work of `FeatureScreen`, which describes the arguments."""
    check_choice("statistic", statistic, STATISTICS)
    if k not in ("ratio", "n/log n", "fdr"):
        check_count("k", k, least=0, alternatives="'ratio', 'n/log n', 'fdr' or ")
    rate = check_number("fdr", fdr, positive=True, below=1)
    slices, labels = read_slices(n_slices, table), read_labels(y, len(table), sample_weight)
    automatic = isinstance(categorical, str) and categorical == "auto"
    as_levels = None if automatic else find_features("categorical", categorical, table)
    if k == "fdr":  # every shuffle is a pass
        table = replace(table, matrix=table.matrix.compacted(table.matrix.spare_room()))

    def test(codes: Index) -> Association:
        try:
            return associate(table, codes, [labels.rows], slices, as_levels)[0]
        except FloatingPointError:
            table.check_finite()  # names the cell
            raise

    association, n = test(labels.codes), labels.rows.total
    scores = association.scores(statistic)
    if k == "fdr":
        generator = random_generator(random_state)
        count = fdr_cutoff(scores, lambda codes: test(codes).scores(statistic), labels, rate, generator)
    elif k == "ratio":
        count = ratio_cutoff(scores[rank(scores, max(FEWEST, int(n)) + 1)], n)
    else:
        count = textbook_cutoff(n) if isinstance(k, str) else k
    return Ranking(association, scores, min(count, table.shape[1]))
