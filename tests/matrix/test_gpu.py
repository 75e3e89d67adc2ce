"""The GPU gives the results of the CPU. Without one, these run on the stand-in of `gpu.py`."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import widesift as ws
from gpu import REAL, cupy
from oracles import assert_certified, contingency_test
from problems import counts, mixed_frame, planted
from studies import fit, run, study
from widesift.matrix import as_table

needs_gpu = pytest.mark.skipif(not REAL, reason="there is no GPU")


@pytest.fixture(autouse=True)
def small_blocks(shrink):
    """Small data would be one block, and its design would move to the host."""
    shrink("no decoded designs", "small GPU blocks")


def awkward_columns(n, rng):
    normal = rng.normal(size=n)
    return np.column_stack(
        [
            normal,
            np.sort(normal),
            np.round(normal),
            np.round(normal, 1) * 1e-30,
            1 + np.round(normal * 3) * 2.0**-23,
            1 + np.round(normal * 9) * 2.0**-52,
            rng.standard_cauchy(n) * 1e20,
            np.where(rng.random(n) < 0.8, 0.0, normal),
            np.where(rng.random(n) < 0.6, np.copysign(0.0, normal), rng.exponential(size=n)),
            np.where(rng.random(n) < 0.5, normal.max(), normal),
            np.where(rng.random(n) < 0.3, np.copysign(np.nan, normal), normal),
            np.where(rng.random(n) < 0.1, np.nan, rng.integers(0, 3, n)),
            rng.choice([-7.0, 1.0, 2.0, 9.0], n, p=[0.05, 0.05, 0.05, 0.85]),
            rng.choice(5, n, p=[0.6, 0.1, 0.1, 0.1, 0.1]),
            np.full(n, 3.0),
            np.full(n, np.nan),
        ]
    )


@pytest.mark.parametrize("n", [7, 90, pytest.param(20_011, marks=needs_gpu)])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("n_slices", [2, 4, 12, 13])
def test_screen_against_scipy(n, dtype, n_slices):
    rng = np.random.default_rng([n, n_slices])
    X, y = awkward_columns(n, rng).astype(dtype), rng.permutation(np.arange(n) % 3)
    screen = ws.FeatureScreen(n_slices=n_slices).fit(cupy.asarray(X), cupy.asarray(y))
    scores, n_levels, _ = np.array([contingency_test(column, y, n_slices) for column in X.T]).T
    assert_allclose(screen.scores_, scores, rtol=1e-10, atol=1e-14)
    assert_array_equal(screen.n_levels_, n_levels)


@pytest.mark.parametrize("unit", [1.0, 0.3])
def test_screen_with_weights_and_each_column_its_own_slices(unit):
    rng = np.random.default_rng(0)
    X, y, weights = awkward_columns(80, rng), np.arange(80) % 4, unit * rng.integers(0, 4, 80)
    screen = ws.FeatureScreen(n_slices=rng.choice([2, 5, 30], X.shape[1]), categorical=[2])
    expected = screen.fit(X, y, weights).scores_
    assert_array_equal(screen.set_params(device="cuda").fit(X, y, cupy.asarray(weights)).scores_, expected)


def test_transform_stays_on_the_gpu():
    X, y = planted(30, 12)
    kept = ws.FeatureScreen(k=3).fit_transform(cupy.asarray(X), y)
    assert_array_equal(kept.get(), ws.FeatureScreen(k=3).fit_transform(X, y))


@pytest.fixture(params=["a full GPU", "a roomy GPU"])
def any_memory(request, shrink):
    shrink(request.param)


@pytest.mark.usefixtures("any_memory")
@pytest.mark.parametrize("shape", [(40, 150), (900, 90)])
@pytest.mark.parametrize("convert", [np.asarray, np.asfortranarray, np.float32, sparse.csr_array])
def test_true_gaps_with_missing_values_and_offsets(shape, convert):
    X, y = planted(*shape, shift=1.0)
    X[np.random.default_rng(0).random(shape) < 0.03] = np.nan
    X[:, ::3] += 4000
    X[:, 7] = 5.0
    weights = np.append(0.0, np.ones(shape[1] - 1))
    path = ws.scoring_path(
        convert(X), y, alphas=8, eps=0.02, penalty_weights=weights, tol=1e-9, device="cuda"
    )
    assert_certified(path, X, y, tol=1e-9, penalty_weights=weights)


def assert_same_model(estimator, X, y, **arguments):
    expected = estimator.fit(X, y, **arguments).predict_proba(X), estimator.get_support()
    estimator.set_params(device="cuda").fit(X, y, **arguments)
    assert_array_equal(estimator.get_support(), expected[1])
    assert_allclose(estimator.predict_proba(X), expected[0], atol=1e-3)


@pytest.mark.parametrize("normalize", ["log", "library", "auto"])
def test_normalised(normalize):
    X, y = counts(p=52)
    assert_same_model(ws.SparseLDACV(cv=2, screen=20, alphas=6, normalize=normalize), X, y)


@pytest.mark.usefixtures("any_memory")
def test_categories_and_covariates():
    assert_same_model(ws.SparseLDACV(cv=3, alphas=6, covariates=["age"]), *mixed_frame())


@pytest.mark.usefixtures("any_memory")
def test_tall_folds_with_twins_and_weights():
    X, y = planted(1200, 40, shift=0.7)
    X[:, 20] = -2 * X[:, 0]
    assert_same_model(ws.SparseLDACV(cv=3, alphas=8), X, y, sample_weight=np.arange(1200) % 3 + 0.5)


@pytest.mark.parametrize("estimator", [ws.PenalizedLDA(cv=3), ws.SparseLDA(max_features=4, refit=True)])
def test_other_estimators(estimator):
    assert_same_model(estimator, *planted(40, 100))


@pytest.mark.usefixtures("any_memory")
def test_held_out_rows_change_nothing():
    X, y = planted(60, 80)
    weights, changed = np.arange(60) % 3 > 0, X.copy()
    changed[~weights] = np.where(X[~weights] > 1, np.nan, 1e12 * X[~weights])
    first, second = (ws.SparseLDA(device="cuda").fit(each, y, weights).coef_ for each in (X, changed))
    assert_array_equal(first, second)


def test_assessment():
    X, y = planted(45, 60)
    groups = np.arange(45) // 3
    expected = ws.assess(ws.SparseLDA(), X, y, groups, repeats=1)
    found = ws.assess(ws.SparseLDA(device="cuda"), X, y, cupy.asarray(groups), repeats=1)
    pd.testing.assert_frame_equal(found.predictions, expected.predictions, atol=1e-5)


def test_the_device_decides_where_the_work_is():
    X = planted(20, 30)[0]
    there = as_table(X).on("cuda")
    assert there.matrix.on_gpu and there.on(None) is there and there.on("cuda") is there
    assert_array_equal(there.on("cpu").matrix.array, X, strict=True)
    with pytest.raises(ValueError, match="device must be 'cpu', 'cuda' or None, not 'gpu'"):
        there.on("gpu")


@pytest.mark.parametrize("estimator", [ws.FeatureScreen(), ws.SparseLDA()])
def test_infinity_is_named(estimator):
    X, y = planted(60, 80)
    X[41, 70] = X[50, 3] = -np.inf
    with pytest.raises(ValueError, match="infinity, first at row 41, column 70"):
        estimator.fit(cupy.asarray(X), y)


def test_too_large_for_the_gpu():
    X = sparse.eye_array(300_000, format="csr")
    with pytest.raises(ValueError, match=r"X takes 720 GB as a dense float64 array.*use the CPU"):
        ws.SparseLDA(device="cuda").fit(X, np.arange(300_000) % 2)


def test_commands(tmp_path):
    frame = study(list("abc"), n=30, p=12)
    results = []
    for device in ("cpu", "cuda"):
        (folder := tmp_path / device).mkdir()
        summary = fit(frame, folder, "--repeats", 1, "--device", device)
        frame.to_csv(folder / "x.csv", index=False)
        run("screen", folder / "x.csv", "--target", "label", "--device", device, "--out", folder / "s.csv")
        results.append((summary["selected"], summary["error"], (folder / "s.csv").read_text()))
    assert results[0] == results[1]


def test_without_cupy_a_model_still_predicts_and_a_fit_says_what_to_install(tmp_path):
    X, y = planted(30, 20)
    model = ws.SparseLDA(device="cuda").fit(X, y)
    ws.save(model, tmp_path / "model.npz")
    program = (
        "import sys; sys.modules['cupy'] = None; import numpy as np, widesift as ws;"
        "model = ws.load(sys.argv[1]); print(*model.predict(3 * np.eye(20), check=False));"
        "model.fit(np.eye(20), np.arange(20) % 2)"
    )
    done = subprocess.run(
        [sys.executable, "-c", program, tmp_path / "model.npz"], capture_output=True, text=True
    )
    assert done.stdout.split() == list(map(str, model.predict(3 * np.eye(20), check=False)))
    assert "ImportError: a GPU needs CuPy; install" in done.stderr


@needs_gpu
def test_cupy_sparse_input():
    from cupyx.scipy.sparse import csr_matrix

    X, y = counts()
    assert_certified(ws.scoring_path(csr_matrix(cupy.asarray(X)), y, alphas=5, eps=0.1), X, y)


@needs_gpu
def test_many_columns_and_folds_leave_no_room_for_a_race(monkeypatch):
    monkeypatch.undo()
    rng = np.random.default_rng(0)
    X = np.hstack([awkward_columns(3000, rng) for _ in range(400)]).astype(np.float32)
    y = rng.permutation(np.arange(3000) % 7)
    X[:, 0] += y
    first, second = (ws.SparseLDACV(screen=500, device=device).fit(X, y) for device in ("cpu", "cuda"))
    assert_array_equal(second.screen_.scores, first.screen_.scores)
    assert_allclose(second.cv_results_["criterion"], first.cv_results_["criterion"], atol=1e-3)
    assert_array_equal(second.get_support(), first.get_support())
