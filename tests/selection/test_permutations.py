"""Shuffles keep the design, and the p-value is valid."""

from collections import Counter

import numpy as np
import pytest
from scipy.stats import chisquare

import widesift as ws
from problems import planted
from widesift.selection.permutations import shuffle_rows


def test_every_shuffle_that_the_design_allows_is_equally_likely():
    groups, codes = np.array([0, 3, 1, 0, 2, 3, 2, 2]), np.array([0, 0, 1, 0, 1, 2, 1, 1])
    rng = np.random.default_rng(0)
    seen = Counter(tuple(codes[shuffle_rows(codes, groups, rng)]) for _ in range(1200))
    assert len(seen) == 3 * 2  # which of three pure groups is class 0, and the order within the mixed one
    for shuffled in map(np.array, seen):
        assert sorted(shuffled[groups == 3]) == [0, 2]
        assert all(np.ptp(shuffled[groups == group]) == 0 for group in range(3))
    assert chisquare(list(seen.values())).pvalue > 0.01


def test_signal_gets_the_least_p_value_and_changes_no_other_figure():
    X, y = planted(40, 30)
    tested, plain = (ws.assess(ws.SparseLDA(alpha=0.3), X, y, permutations=count) for count in (19, 0))
    assert (tested.p_value, tested.has_signal, plain.p_value) == (1 / 20, True, None)
    assert tested.predictions.equals(plain.predictions)


def test_an_empty_model_ties_with_every_shuffle():
    result = ws.assess(ws.SparseLDA(alpha=10), *planted(30, 10), permutations=19)
    assert (result.p_value, result.has_signal) == (1, False)


def test_p_values_of_replicated_noise_are_uniform():
    groups, values = np.arange(12).repeat(3), []
    for seed in range(30):
        X, y = planted(12, 8, 2, markers=0, seed=seed)
        options = {"cv": 2, "repeats": 1, "permutations": 4, "random_state": seed, "n_jobs": 1}
        values.append(ws.assess(ws.SparseLDA(alpha=0.3), X[groups], y[groups], groups, **options).p_value)
    # Uniform on 0.2, 0.4 ... 1, whose mean over 30 has a standard error of 0.05.
    assert np.mean(values) == pytest.approx(0.6, abs=0.15)


def test_a_batch_that_leans_to_one_class_is_not_signal():
    batch = np.arange(10).repeat(10)
    y = (np.arange(100) % 10 < np.where(batch % 2, 9, 1)).astype(int)
    X = np.c_[batch % 2, batch].astype(float)
    result = ws.assess(ws.SparseLDA(), X, y, batch, repeats=1, permutations=19)
    assert result.error == pytest.approx(0.1)
    assert result.p_value > 0.05
