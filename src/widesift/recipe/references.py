"""Reference features: a few whose sum can stand for a whole library, as in a qPCR assay."""

from typing import Any

import numpy as np

from widesift._types import Floats, Index
from widesift.matrix import Rows, Table

# One feature in this many of a panel is a reference, within these bounds. One alone is too unsteady.
FEATURES_EACH, FEWEST, MOST = 5, 2, 5
# They are chosen among the most abundant features, on evenly spaced samples.
ABUNDANT, MOST_SAMPLES = 300, 2_000
# What stands for the level in a list of selected features.
REFERENCE = "reference"


def reference_count(max_features: int | None) -> int:
    return 0 if max_features is None else min(max(max_features // FEATURES_EACH, FEWEST), MOST)


def stable_features(table: Table, rows: Rows, libraries: Any, shares: Floats, count: int) -> Index:
    """Add, one at a time, the feature that makes the sum the steadiest fraction of the library."""
    candidates, samples = np.sort(np.argsort(-shares, kind="stable")[:ABUNDANT]), rows.spaced(MOST_SAMPLES)
    candidates = candidates[shares[candidates] > 0]
    values = np.nan_to_num(table.matrix.take(candidates).values(samples).astype(np.float64))
    values /= np.where(libraries > 0, libraries, np.inf)[samples, None]
    total, chosen = np.zeros((len(samples), 1)), np.zeros(len(candidates), bool)
    for _ in range(min(count, len(candidates))):
        sums = total + values
        unsteadiness = np.where(chosen, np.inf, sums.std(axis=0) / np.maximum(sums.mean(axis=0), 1e-300))
        best = int(unsteadiness.argmin())
        total, chosen[best] = sums[:, [best]], True
    return candidates[chosen]
