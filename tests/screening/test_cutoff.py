"""How many features the screen keeps."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import widesift as ws
from problems import planted


def best(screen, count):
    return np.sort(np.argsort(-screen.scores_, kind="stable")[:count])


@pytest.mark.parametrize(("k", "count"), [(1, 1), (17, 17), (200, 200)])
def test_count(k, count):
    screen = ws.FeatureScreen(k=k).fit(*planted())
    assert_array_equal(screen.get_support(indices=True), best(screen, count))


def test_n_over_log_n():
    screen = ws.FeatureScreen(k="n/log n").fit(*planted(60))
    assert_array_equal(screen.get_support(indices=True), best(screen, int(60 / np.log(60))))


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("markers", [0, 2, 12])
def test_ratio_is_the_largest_drop_between_five_and_n(markers, seed):
    screen = ws.FeatureScreen().fit(*planted(50, 300, markers=markers, seed=seed))
    ranked = np.sort(screen.scores_)[::-1]
    count = max(range(5, 51), key=lambda d: ranked[d - 1] / ranked[d])
    assert_array_equal(screen.get_support(indices=True), best(screen, count))


def test_ratio_finds_planted_markers():
    screen = ws.FeatureScreen().fit(*planted(200, 2000, markers=9))
    assert_array_equal(screen.get_support(indices=True), np.arange(9))


def test_ratio_keeps_all_of_a_few_positive_scores():
    X, y = planted(60, 20)
    X[:, 4:] = 1.0
    assert_array_equal(ws.FeatureScreen().fit(X, y).get_support(indices=True), np.arange(4))


def test_ties_go_to_the_earlier_column():
    X, y = planted(60, 40, markers=0)
    X[:, [31, 8, 20, 14]] = y[:, None]
    assert_array_equal(ws.FeatureScreen(k=2).fit(X, y).get_support(indices=True), [8, 14])


@pytest.mark.parametrize(
    "options", [{"k": -1}, {"k": "half"}, {"n_slices": 1}, {"statistic": "t"}, {"categorical": ["absent"]}]
)
def test_bad_option_is_named(options):
    with pytest.raises(ValueError, match=rf"\b{next(iter(options))}\b"):
        ws.FeatureScreen(**options).fit(*planted())
