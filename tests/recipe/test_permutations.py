import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import widesift as ws
from problems import planted

UNEVEN = np.repeat([0, 1, 2], [50, 5, 5])
NOISE = {
    "gaussian": lambda rng, shape: rng.normal(size=shape),
    "log-normal": lambda rng, shape: rng.lognormal(size=shape),
    "rare variants": lambda rng, shape: rng.binomial(2, 0.02, shape),
}


@pytest.mark.parametrize("noise", NOISE.values(), ids=NOISE)
def test_theory_alpha_selects_nothing_from_noise(noise):
    rng = np.random.default_rng(0)
    fits = (
        ws.SparseLDA("theory", random_state=seed).fit(noise(rng, (60, 200)), UNEVEN) for seed in range(150)
    )
    assert sum(model.get_support().any() for model in fits) <= stats.binom.ppf(0.995, 150, 0.05)


def test_theory_alpha_finds_markers_and_has_the_scale_of_the_theorem():
    for n in (100, 400):
        model = ws.SparseLDA("theory").fit(*planted(n, 1000))
        assert set(model.get_support(indices=True)) == set(range(6))
        assert 1.0 < model.alpha_ / np.sqrt(2 * np.log(1000) / n) < 1.3


@pytest.mark.parametrize("noise", NOISE.values(), ids=NOISE)
@pytest.mark.parametrize("markers", [0, 20])
def test_false_discovery_rate(noise, markers):
    rng, y = np.random.default_rng(1), np.repeat([0, 1, 2], [50, 25, 5])
    false, found = [], []
    for seed in range(40):
        X = noise(rng, (80, 200)).astype(float)
        X[y == 1, :markers] = X.max() + 1
        kept = ws.FeatureScreen(k="fdr", fdr=0.2, random_state=seed).fit(X, y).get_support()
        false.append(kept[markers:].sum() / max(kept.sum(), 1))
        found.append(kept[:markers].sum())
    assert np.mean(false) <= 0.2 + 2 * stats.sem(false)
    assert np.mean(found) >= 0.95 * markers


def test_shuffles_refuse_weights():
    X, y = planted()
    for estimator in (ws.FeatureScreen(k="fdr"), ws.SparseLDA("theory")):
        with pytest.raises(ValueError, match="only 0 and 1"):
            estimator.fit(X, y, sample_weight=1 + y)


def test_statistics_with_slices_by_feature():
    X, y = planted(90, 8)
    slices = np.array([2, 3, 5, 6, 9, 10, 2, 3])
    tests = [
        stats.chi2_contingency(
            stats.contingency.crosstab(y, (stats.rankdata(x, "min") - 1) * J // 90).count, correction=False
        )
        for x, J in zip(X.T, slices, strict=True)
    ]
    delta = np.array([test.statistic for test in tests]) / 90
    expected = {
        "adjusted": delta / np.log(slices),
        "pearson": delta,
        "pvalue": [-np.log(test.pvalue) for test in tests],
    }
    for statistic, scores in expected.items():
        assert_allclose(ws.FeatureScreen(statistic, n_slices=slices).fit(X, y).scores_, scores)
