import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import widesift as ws
from problems import counts, planted
from widesift.matrix import Rows, as_table
from widesift.recipe.training import Preparation, Recipe
from widesift.scoring.panel import ForwardSearch
from widesift.scoring.path import Path


def redundant(seed=0, n=150):
    """Twenty noisy copies of a strong marker of the first class, and one weaker marker for two others."""
    rng, y = np.random.default_rng(seed), np.arange(n) % 4
    X = rng.normal(size=(n, 200))
    X[:, :20] = 0.3 * X[:, :20] + (rng.normal(size=n) + 8 * (y == 0))[:, None]
    X[:, 20:22] += 3 * (y[:, None] == [1, 2])
    return X, y


def sequenced(seed=0):
    rng, y = np.random.default_rng(seed), np.arange(80) % 2
    rates = np.geomspace(20, 5000, 150) * np.exp(
        rng.normal(0, 0.2, (80, 150)) + 0.6 * np.outer(y, np.arange(150) < 8)
    )
    return pd.DataFrame(rng.poisson(rates * rng.lognormal(0, 0.7, (80, 1)))).add_prefix("g"), y


@pytest.mark.parametrize("n", [30, 400])  # from the columns, and from their Gram matrix
def test_the_search_is_greedy_ridge_regression_on_the_reference(n):
    rng, y = np.random.default_rng(0), np.arange(n) % 2
    X, weights = rng.normal(size=(n, 60)) + 0.5 * np.outer(y, np.arange(60) < 10), np.append(np.ones(59), 0)
    (training,) = Preparation(as_table(X), y, [Rows.everything(n)], Recipe(weights)).trainings()
    problem = training.problem
    reference = Path(problem, 5.0, 1e-8).solve(np.array([0.1 * problem.alpha_max]))
    search = ForwardSearch(problem, reference)
    for _ in range(5):
        search.take(search.best())

    Z, Y = (X - X.mean(axis=0)) / X.std(axis=0), problem.response[0]
    A, Y = (M - np.multiply.outer(Z[:, -1], Z[:, -1] @ M) / n for M in (Z, Y))
    fitted = A[:, reference.columns] @ reference.coefs[0][:, 0]
    target = fitted * (fitted @ Y) / (fitted @ fitted)

    def regress(columns):
        part = A[:, columns]
        return np.linalg.solve(part.T @ part + n * search.ridge * np.eye(len(columns)), part.T @ target)

    chosen = []
    for _ in range(5):
        others = [j for j in range(59) if j not in chosen]
        chosen.append(max(others, key=lambda j: target @ A[:, [*chosen, j]] @ regress([*chosen, j])))
    found = search.solutions([5])
    assert_array_equal(search.columns[search.chosen], chosen)
    assert_allclose(found.coefs[0][:-1, 0], regress(sorted(chosen)), atol=1e-8)
    assert found.gaps[0] == reference.gaps[0]


def test_a_panel_spends_its_features_on_the_classes_that_are_confused():
    (X, y), (new, truth) = redundant(), redundant(1, 2000)
    model = ws.SparseLDACV(max_features=3).fit(X, y)
    first, *rest = model.get_support(indices=True)
    assert first < 20 and rest == [20, 21]
    assert model.score(new, truth) > 0.87 and model.gap_ <= 1e-8


def test_every_storage_gives_the_same_panel(store):
    X, y = counts()
    model, expected = (ws.SparseLDACV(max_features=6).fit(each, y) for each in (store(X), X))
    assert_array_equal(model.get_support(), expected.get_support())
    assert_allclose(model.predict_proba(X), expected.predict_proba(X), atol=1e-4)


def test_categories_twins_covariates_and_a_class_that_a_fold_lacks():
    X, y = redundant()
    y[0] = 4
    frame = (
        pd.DataFrame(X[:, 19:]).add_prefix("g").assign(twin=-X[:, 20], age=X[:, 0] * 0 + np.arange(150) % 7)
    )
    frame["site"] = np.array(list("abcde"))[np.where(np.arange(150) % 9, y, 0)]
    with pytest.warns(UserWarning, match="one or two|only one"):
        model = ws.SparseLDACV(max_features=4, covariates=["age"]).fit(frame, y)
    features = set(model.selected_["feature"])
    assert {"age", "site"} <= features and len(features) <= 5 and not {"g1", "twin"} <= features


def test_whole_weights_equal_repeated_rows():
    (X, y), weights = redundant(), 1 + np.arange(150) % 3
    fold, rows = np.arange(150) // 4 % 3, np.repeat(np.arange(150), weights)
    cv, repeated = (
        [((each != k).nonzero()[0], (each == k).nonzero()[0]) for k in range(3)]
        for each in (fold, fold[rows])
    )
    model = ws.SparseLDACV(cv, max_features=4).fit(X, y, sample_weight=weights)
    expected = ws.SparseLDACV(repeated, max_features=4).fit(X[rows], y[rows], groups="none")
    assert_allclose(model.predict_proba(X), expected.predict_proba(X), atol=1e-5)


def test_a_panel_labels_a_file_that_holds_only_its_own_columns(tmp_path):
    (X, y), (new, truth) = sequenced(), sequenced(1)
    ws.save(ws.SparseLDACV(max_features=10).fit(X, y), tmp_path / "m.npz")
    model = ws.load(tmp_path / "m.npz")
    own = list(dict.fromkeys(model.selected_["feature"]))
    assert model.normalize_ == "library" and len(model.references_) == 2
    assert len(own) <= 10 and set(model.references_) <= set(own) == set(X.columns[model.get_support()])
    (5 * new[own]).to_csv(tmp_path / "new.csv", index=False)
    data = ws.read(tmp_path / "new.csv", model=model)
    assert_allclose(model.predict_proba(data.X), model.predict_proba(new))
    assert model.score(new, truth) > 0.95


def test_a_panel_with_no_room_for_references_is_only_logged():
    assert ws.SparseLDACV(max_features=2).fit(*sequenced()).normalize_ == "log"
    with pytest.raises(ValueError, match="2 reference features"):
        ws.SparseLDACV(max_features=2, normalize="library").fit(*sequenced())


def test_features_can_be_forced_in_and_forbidden():
    model = ws.SparseLDACV(max_features=3, include=[150], exclude=[20]).fit(*redundant())
    selected = model.get_support(indices=True)
    assert len(selected) == 3 and 150 in selected and 20 not in selected
    with pytest.raises(ValueError, match="both include and exclude"):
        ws.SparseLDACV(include=[1], exclude=[1]).fit(*redundant())


def test_an_assessment_gives_the_error_of_each_size():
    errors = ws.assess(ws.SparseLDACV(), *redundant(), repeats=1).panel_errors.set_index("n_features")
    assert errors.loc[1, "error"] > 0.4 > 0.15 > errors.loc[3, "error"]
    assert (errors["low"] <= errors["error"]).all() and (errors["error"] < errors["high"]).all()


def test_panels_of_noise_assess_at_chance():
    X, y = planted(90, 500, shift=0.0)
    found = ws.assess(ws.SparseLDACV(max_features=10), X, y)
    assert not found.has_signal and (found.panel_errors["error"] > 0.55).all()


@pytest.mark.parametrize("value", [np.nan, 0.0])
def test_a_sample_whose_references_failed_gets_the_priors(value):
    model, new = ws.SparseLDACV(max_features=10).fit(*sequenced()), sequenced(1)[0].astype(float)
    new.loc[:2, model.references_] = value
    assert_allclose(model.predict_proba(new)[:3], 0.5)
