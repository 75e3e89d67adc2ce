"""The measures agree with scikit-learn's and SciPy's, and their intervals respect groups."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from scipy.stats import binomtest
from sklearn import metrics

from widesift.selection.measures import measure


def guesses(n_classes, n=200, skill=1.5, seed=0):
    rng = np.random.default_rng(seed)
    classes = np.array(list("abcde"))[:n_classes]
    codes = rng.choice(n_classes, n, p=softmax(np.arange(n_classes) / 2))
    probabilities = softmax(np.round(rng.normal(size=(n, n_classes)) + skill * np.eye(n_classes)[codes]), 1)
    return classes[codes], classes[probabilities.argmax(axis=1)], probabilities, classes


@pytest.mark.parametrize("n_classes", [2, 5])
def test_equal_to_scikit_learn(n_classes):
    truth, predicted, probabilities, classes = guesses(n_classes)
    found = measure(truth, predicted, probabilities, classes)
    assert found.error == pytest.approx(1 - metrics.accuracy_score(truth, predicted))
    assert found.balanced_error == pytest.approx(1 - metrics.balanced_accuracy_score(truth, predicted))
    assert found.log_loss == pytest.approx(metrics.log_loss(truth, probabilities))
    assert found.auc == pytest.approx(metrics.roc_auc_score(truth[:, None] == classes, probabilities))
    assert_array_equal(found.confusion, metrics.confusion_matrix(truth, predicted))
    precision, recall, _, counts = metrics.precision_recall_fscore_support(truth, predicted)
    assert_allclose([found.precision, found.sensitivity, found.class_counts], [precision, recall, counts])
    assert_allclose(found.specificity, [metrics.recall_score(truth != k, predicted != k) for k in classes])
    assert found.baseline_error == pytest.approx(1 - counts.max() / 200)
    wilson = binomtest(int((truth != predicted).sum()), 200).proportion_ci(method="wilson")
    assert_allclose(found.error_interval, wilson, atol=1e-7)
    assert found.has_signal


def test_unseen_and_absent_classes():
    probabilities = [[0.8, 0.1, 0.1], [0.2, 0.7, 0.1], [0.6, 0.3, 0.1], [0.1, 0.8, 0.1]]
    found = measure(["a", "b", "newcomer", "b"], list("abab"), probabilities, list("abc"))
    assert found.classes.tolist() == ["a", "b", "c", "newcomer"]
    assert_array_equal(found.sensitivity, [1, 1, np.nan, 0])
    assert_array_equal(found.precision, [0.5, 1, np.nan, np.nan])
    assert (found.error, found.balanced_error, found.auc) == pytest.approx((1 / 4, 1 / 3, 1))
    assert np.isfinite(found.log_loss)


def test_a_cohort_of_one_class():
    found = measure([1, 1], [1, 0], [[0.2, 0.8], [0.6, 0.4]], [0, 1])
    assert found.error == 0.5
    assert np.isnan(found.auc)
    assert "no clear signal" in repr(found)


def test_copies_in_a_group_add_no_certainty():
    truth, predicted, probabilities, classes = guesses(3, 60)
    copies = np.arange(60).repeat(5)
    plain = measure(truth, predicted, probabilities, classes)
    grouped = measure(truth[copies], predicted[copies], probabilities[copies], classes, copies)
    assert_allclose(grouped.error_interval, plain.error_interval)
    assert_allclose(grouped.balanced_error_interval, plain.balanced_error_interval)


def test_groups_that_fail_whole_count_once():
    groups, truth = np.arange(20).repeat(4), np.tile(np.arange(4), 20)
    found = measure(truth, (truth + (groups < 5)) % 4, None, np.arange(4), groups)
    assert_allclose(found.error_interval, binomtest(5, 20).proportion_ci(method="wilson"), atol=1e-7)


def test_naming_the_largest_class_is_no_signal():
    truth = np.arange(1000) < 30
    found = measure(truth, np.zeros(1000, bool), np.tile([0.97, 0.03], (1000, 1)), [False, True])
    assert (found.error, found.baseline_error, found.balanced_error) == pytest.approx((0.03, 0.03, 0.5))
    assert not found.has_signal


def test_finding_a_rare_class_is_signal_at_a_higher_error():
    found = measure(np.arange(1000) < 30, np.arange(1000) < 130, None, [False, True])
    assert found.has_signal
    assert not found.beats_baseline


def test_guessing_is_seldom_signal():
    assert np.mean([measure(*guesses(2, 60, 0, seed)).has_signal for seed in range(300)]) < 0.07


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([0, 1], [0], None, [0, 1]), "one label per sample"),
        (([0, None], [0, 1], None, [0, 1]), "unlabelled"),
        (([0, 1], [0, 2], None, [0, 1]), "not among the classes"),
        (([0, 1], [0, 1], [0.1, 0.9], [0, 1]), "probabilities has shape"),
    ],
)
def test_bad_input(arguments, message):
    with pytest.raises(ValueError, match=message):
        measure(*arguments)
