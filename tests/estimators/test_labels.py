"""Small classes, odd shapes and targets that are not classes."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import widesift as ws
from problems import planted

FITS = {
    "path": ws.scoring_path,
    "screen": lambda X, y: ws.FeatureScreen().fit(X, y),
    "fixed": lambda X, y: ws.SparseLDA().fit(X, y),
    "tuned": lambda X, y: ws.SparseLDACV(alphas=8).fit(X, y),
}


@pytest.mark.parametrize("fit", FITS)
@pytest.mark.parametrize(
    ("y", "message"),
    [
        (np.full(30, "case"), r"(one|1) class"),
        (np.arange(30), r"own class"),
        (np.linspace(0.05, 3, 30), r"continuous"),
        (np.array(["a", "b", None] * 10), r"None.*row 2"),
        (np.arange(29) % 2, r"29"),
    ],
    ids=["one class", "all distinct", "continuous", "missing", "short"],
)
def test_unusable_target_says_why(fit, y, message):
    with pytest.raises(ValueError, match=message):
        FITS[fit](planted(30, 10)[0], y)


@pytest.mark.parametrize("fit", ["fixed", "tuned"])
@pytest.mark.parametrize("size", [1, 2])
@pytest.mark.parametrize("name", ["a rare one", "very rare"])
def test_tiny_class_fits_with_one_warning(fit, size, name):
    X, y = planted()
    y = np.array(["b", "c", "d"], dtype=object)[y]
    y[:size] = name
    with pytest.warns(UserWarning, match=name) as caught:
        model = FITS[fit](X, y)
    assert len(caught) == 1
    assert list(model.classes_) == sorted(set(y))
    assert_allclose(model.predict_proba(X).sum(axis=1), 1)
    assert model.score(X, y) > 0.85


@pytest.mark.filterwarnings("ignore:no feature was selected", "ignore:.*only one or two samples")
@pytest.mark.parametrize("fit", ["fixed", "tuned"])
def test_two_classes_of_which_one_has_one_sample(fit):
    X, _ = planted(20, 30)
    probabilities = FITS[fit](X, np.arange(20) == 3).predict_proba(X)
    assert_allclose(probabilities.sum(axis=1), 1)
    assert (probabilities[:, 0] > 0.5).sum() >= 19


@pytest.mark.filterwarnings("ignore:no feature was selected", "ignore:.*only one or two samples")
@pytest.mark.parametrize("fit", ["fixed", "tuned"])
@pytest.mark.parametrize(
    ("n", "p", "n_classes"), [(30, 1, 2), (60, 2, 6), (5, 40, 4), (3, 9, 2), (800, 20, 200)]
)
def test_extreme_shapes(fit, n, p, n_classes):
    rng = np.random.default_rng(0)
    y = np.arange(n) % n_classes
    X = 20 * rng.normal(size=(n_classes, p))[y] + 0.1 * rng.normal(size=(n, p))
    model = FITS[fit](X, y)
    probabilities = model.predict_proba(X)
    assert probabilities.shape == (n, n_classes)
    assert_allclose(probabilities.sum(axis=1), 1)
    assert model.gap_ <= 1e-6
    if fit == "fixed" or n > n_classes + 1:  # Folds can learn nothing from one sample a class.
        assert model.score(X, y) == 1


def test_duplicate_rows():
    X, y = planted()
    twice = ws.SparseLDA().fit(np.vstack([X, X]), np.tile(y, 2))
    assert_array_equal(twice.get_support(), ws.SparseLDA().fit(X, y).get_support())


def test_class_names_and_their_order_do_not_matter():
    X, y = planted(n_classes=4)
    names = np.array(["z", "NA", "007", "b"])
    model, renamed = (ws.SparseLDA(tol=1e-11).fit(X, labels) for labels in (y, names[y]))
    assert_array_equal(renamed.get_support(), model.get_support())
    assert_allclose(renamed.predict_proba(X), model.predict_proba(X)[:, np.argsort(names)], atol=1e-5)


@pytest.mark.parametrize("priors", [[0.5, 0.5], [0.7, 0.7, -0.4]])
def test_bad_priors_are_named(priors):
    with pytest.raises(ValueError, match="priors"):
        ws.SparseLDA(priors=priors).fit(*planted())
