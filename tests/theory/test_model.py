"""The population's quantities against their definitions and against simulation."""

import re
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.linear_model import LogisticRegression

import widesift as ws
from oracles import responses
from widesift.theory import Autoregressive, Blocks, ClassModel, Equicorrelated


def population(K, p=6):
    rng = np.random.default_rng(K)
    root = rng.normal(size=(p, p))
    return ClassModel(5 + 0.6 * rng.normal(size=(K, p)), root @ root.T / p + np.eye(p), rng.uniform(1, 4, K))


@pytest.mark.parametrize("K", [2, 3, 7])
def test_delta_total_covariance_coef_and_tau_follow_the_paper(K):
    model = population(K)
    mu, pi, within = model.means, model.priors, np.asarray(model.within_cov)
    delta = np.column_stack(
        [np.sqrt(pi[r] / (pi[:r].sum() * pi[: r + 1].sum())) * pi[:r] @ (mu[:r] - mu[r]) for r in range(1, K)]
    )
    total = within + np.cov(mu.T, aweights=pi, ddof=0)
    assert_allclose(model.delta, delta, atol=1e-12)
    assert_allclose(within + delta @ delta.T, total)
    assert_allclose(np.asarray(model.total_cov), total)
    assert_allclose(model.coef, np.linalg.solve(total, delta))
    assert model.tau**2 == pytest.approx((within.diagonal() + (mu - pi @ mu) ** 2).max())


def test_a_large_sample_recovers_the_population():
    model = population(4)
    X, y = model.sample(200_000, 0)
    assert_allclose(np.bincount(y) / len(y), model.priors, atol=0.005)
    assert_allclose(X.mean(axis=0), model.priors @ model.means, atol=0.02)
    assert_allclose(np.cov(X.T), np.asarray(model.total_cov), atol=0.04)
    X -= X.mean(axis=0)
    assert_allclose(np.linalg.lstsq(X, responses(y))[0], model.coef, atol=0.01)
    B = model.coef + 0.1
    assert model.risk(B) == pytest.approx(((X @ (B - model.coef)) ** 2).sum(axis=1).mean(), rel=0.02)
    assert model.estimation_error(B) == pytest.approx(0.01 * B.size)


def test_samples_are_seeded_and_take_counts():
    model = population(3)
    X, y = model.sample([4, 0, 7], 5)
    assert np.bincount(y).tolist() == [4, 0, 7]
    assert_array_equal(X, model.sample([4, 0, 7], 5)[0])


def test_bayes_error_in_closed_form():
    assert ClassModel([[0, 0], [3, 4]], 4.0).bayes_error == pytest.approx(stats.norm.cdf(-1.25), rel=1e-12)
    # Three classes on a line: the scores' covariance is singular, and the middle class errs on both sides.
    line = ClassModel([[0, 0], [2, 0], [4, 0]])
    assert line.bayes_error == pytest.approx(4 / 3 * stats.norm.cdf(-1), abs=1e-4)
    assert ClassModel(np.ones((3, 2)), priors=[2, 5, 3]).bayes_error == pytest.approx(0.5)
    assert ClassModel(np.ones((2, 2))).bayes_error == pytest.approx(0.5)


@pytest.mark.parametrize("K", [2, 3, 6])
def test_errors_match_new_samples(K):
    model = population(K)
    X, y = model.sample(100_000, 1)
    densities = [stats.multivariate_normal(mu, np.asarray(model.within_cov)).logpdf(X) for mu in model.means]
    best = (np.transpose(densities) + np.log(model.priors)).argmax(axis=1)
    assert model.bayes_error == pytest.approx(np.mean(best != y), abs=0.006)
    train = model.sample([20] * K, 2)
    fits = [ws.SparseLDA().fit(*train), ws.SparseLDA(10.0).fit(*train)]
    if K > 2:
        fits.append(LogisticRegression(max_iter=1000).fit(*model.sample([0] + [20] * (K - 1), 2)))
    for fit in fits:
        assert model.error(fit) == pytest.approx(np.mean(fit.predict(X) != y), abs=0.006)
        assert model.error(fit) > model.bayes_error


@pytest.mark.parametrize(
    "build",
    [
        lambda p: 2.0,
        lambda p: Autoregressive(p, 0.9),
        lambda p: Equicorrelated(p, 0.5),
        lambda p: Blocks([Equicorrelated(p // 200, 0.5)] * 200),
    ],
)
def test_a_hundred_thousand_features_need_little_memory(build):
    directions = np.zeros((3, 100_000))
    directions[[0, 1, 2], [5, 70, 99_999]] = 1.0
    tracemalloc.start()
    model = ClassModel.from_directions(directions, build(100_000))
    X, y = model.sample([3, 3, 3], 0)
    figures = model.bayes_error, model.risk(0 * model.coef), model.noise_level(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6
    assert min(figures) > 0
    assert model.support.tolist() == [5, 70, 99_999]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: ClassModel(np.ones(4)), "a row for each"),
        (lambda m: ClassModel(m.means, np.eye(4)), "of 4 features, but there are 6"),
        (lambda m: ClassModel(m.means, 1.0, [1, 1]), "3 positive numbers"),
        (lambda m: m.sample([5, 5]), "each of the 3 classes"),
        (lambda m: m.sample(2.5), "whole number"),
        (lambda m: m.risk(m.coef.T), r"shape \(6, 2\)"),
        (lambda m: m.error(ws.SparseLDA()), "must be fitted"),
        (lambda m: m.error(ws.SparseLDA().fit(m.sample(30, 0)[0], list("abc") * 10)), "from 0 to 2"),
        (lambda m: m.noise_level(*m.sample([5, 0, 5], 0)), "no sample of class 1"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call(population(3))


def test_the_manual_runs_and_its_study_improves_with_n():
    page = (Path(__file__).parents[2] / "docs" / "theory.md").read_text(encoding="utf-8")
    scope = {}
    for code in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        exec(code, scope)
    plan = scope["plan"]
    assert plan["error"].is_monotonic_decreasing
    assert plan["found"].is_monotonic_increasing
    assert 0 < plan["error"].iloc[-1] - scope["study"].bayes_error < 0.05
