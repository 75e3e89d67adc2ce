"""Folds are stratified, keep groups whole, and ignore rows without weight."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.model_selection import StratifiedKFold

from widesift.recipe.labels import read_labels
from widesift.selection.folds import make_folds


@pytest.mark.parametrize("n_groups", [200, 100_000])
def test_groups_are_whole_and_classes_even(n_groups):
    rng = np.random.default_rng(0)
    label = rng.choice(2, n_groups, p=[0.8, 0.2])
    label[:5] = 2
    groups = rng.permutation(np.arange(n_groups).repeat(rng.integers(1, 6, n_groups)))
    y = label[groups]
    folds = make_folds(5, read_labels(y, len(y)), groups, rng)
    assert_array_equal(sum(fold.test.weights for fold in folds), 1)
    assert sum(len(np.unique(groups[fold.test.index])) for fold in folds) == n_groups
    shares = np.array([np.bincount(y[fold.test.index], minlength=3) for fold in folds]) / np.bincount(y)
    assert np.abs(shares[:, :2] - 0.2).max() < 0.03
    assert (shares[:, 2] > 0).all()


def test_a_splitter_sees_only_the_training_rows():
    y, train = np.arange(40) % 3, np.arange(7, 40)
    labels = read_labels(y, 40)
    folds = make_folds(StratifiedKFold(3), labels.restricted(labels.rows.subset(train)), None, None)
    for fold, (_, test) in zip(folds, StratifiedKFold(3).split(train, y[train]), strict=True):
        assert_array_equal(fold.test.index, train[test])
