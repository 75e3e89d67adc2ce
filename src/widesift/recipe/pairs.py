"""Paired designs: each value less the mean of its subject's samples. No label is used."""

import numpy as np
import pandas as pd
from scipy import sparse

from widesift._types import Floats, Mask, Selector
from widesift.matrix import Matrix, Table
from widesift.matrix.table import PAIRED, SUBJECTS
from widesift.recipe.batches import ByBatch


def within_subjects(table: Table, which: Mask) -> Table:
    """The features `which` as differences. A value that is the only one of its subject becomes missing."""
    if PAIRED not in table.metadata:
        raise ValueError(
            "the model compares each sample with the others of its subject; "
            "give it ws.read(path, model=model).table, which knows the subjects"
        )
    codes = pd.factorize(np.asarray(table.metadata[SUBJECTS]))[0]
    members = sparse.csr_array((np.ones(len(codes)), (codes, np.arange(len(codes)))))

    def means(block: Matrix, _: Selector) -> Floats:
        values = block.values().astype(np.float64)
        counts = members @ (values == values)
        return np.asarray(members @ np.nan_to_num(values) / np.where(counts > 1, counts, np.nan))

    intercepts = np.where(which, -table.matrix.scan(means), 0.0).T
    return table.viewed(ByBatch(codes, np.add, which, (np.broadcast_to(1.0, intercepts.shape), intercepts)))
