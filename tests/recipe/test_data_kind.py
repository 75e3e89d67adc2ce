import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import widesift as ws

Y = np.arange(60) % 2


def abundances(seed=0):
    rng = np.random.default_rng(seed)
    X = np.exp(np.linspace(-2, 3, 120) + rng.normal(0, 1.5, (60, 120)) + 3 * np.outer(Y, np.arange(120) < 4))
    X *= X > 0.02
    return X / X.sum(axis=1, keepdims=True)


def bulk_counts(seed=0):
    """Four markers among 300 expressed genes, and 300 genes with hardly any reads."""
    rng = np.random.default_rng(seed)
    rates = np.append(np.geomspace(3000, 50, 300), np.full(300, 0.3))
    rates = rates * np.exp(rng.normal(0, 0.3, (60, 600)) + 0.7 * np.outer(Y, np.arange(600) < 4))
    return rng.poisson(rates * rng.uniform(0.5, 2, (60, 1))).astype(float)


@pytest.mark.parametrize("normalize", ["auto", "log", "library"])
@pytest.mark.parametrize("draw", [abundances, bulk_counts])
@pytest.mark.parametrize("unit", [1e-4, 37.0, 1e6])
def test_the_result_does_not_depend_on_the_unit(draw, normalize, unit):
    X, new = draw(), draw(1)
    plain, scaled = (ws.SparseLDACV(normalize=normalize).fit(X * each, Y) for each in (1, unit))
    assert_array_equal(plain.get_support(), scaled.get_support())
    assert_allclose(plain.predict_proba(new), scaled.predict_proba(new * unit), atol=1e-6)
    assert plain.score(new, Y) > 0.8


@pytest.mark.parametrize("estimator", [ws.SparseLDACV, ws.PenalizedLDA])
@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_each_kind_gets_its_normalisation_by_default(estimator, store):
    kinds = {
        "library": bulk_counts(),
        "log": abundances(),
        "none": np.log2(1 + bulk_counts()[:, :300]).round(2),
    }
    assert [estimator().fit(store(X), Y).normalize_ for X in kinds.values()] == list(kinds)


def test_luck_does_not_drop_the_library_size():
    models = (ws.SparseLDACV().fit(bulk_counts(seed)[:20], Y[:20]) for seed in range(10))
    assert {model.normalize_ for model in models} == {"library"}


def test_genes_with_hardly_any_reads_are_not_selected():
    X = bulk_counts()
    X[:, -1] = Y
    assert ws.SparseLDACV(normalize="none").fit(X, Y).get_support()[-1]
    selected = ws.SparseLDACV().fit(X, Y).get_support(indices=True)
    assert selected.max() < 300 and {0, 1, 2, 3} <= set(selected)


def test_a_gene_that_is_on_only_in_a_small_class_stays():
    X, y = bulk_counts(), (np.arange(60) < 8).astype(int)
    X[:, -1] = 25 * y
    assert ws.SparseLDACV().fit(X, y).get_support()[-1]
