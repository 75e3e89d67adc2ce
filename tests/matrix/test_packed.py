"""Genotypes that stay packed behave as the same numbers in an array."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline

import widesift as ws
from widesift.matrix import Rows, as_table


def genotypes(n=123, p=70, seed=0):
    rng = np.random.default_rng(seed)
    y = np.arange(n) % 3
    X = rng.binomial(2, np.where(np.arange(p) % 23 == 1, 0.1 + 0.4 * y[:, None], 0.3)).astype(float)
    X[rng.random(X.shape) < 0.05 * (np.arange(p) % 2)] = np.nan
    X[:, 2], X[:, 4] = 2, np.nan
    return X, y


def write_bed(folder, X, name="a", swapped=()):
    n, p = X.shape
    X = np.where(np.isin(np.arange(p), swapped), 2 - X, X)
    bits = np.pad(np.select([X == 0, X == 1, X == 2], [3, 2, 0], 1).T, ((0, 0), (0, -n % 4)))
    path = folder / f"{name}.bed"
    path.write_bytes(b"\x6c\x1b\x01" + (bits.reshape(p, -1, 4) @ [1, 4, 16, 64]).astype(np.uint8).tobytes())
    sites = (f"1 rs{j} 0 {j + 1} {'G A' if j in swapped else 'A G'}\n" for j in range(p))
    path.with_suffix(".bim").write_text("".join(sites))
    path.with_suffix(".fam").write_text("".join(f"f {name}{i} 0 0 1 {3 + i % 3}\n" for i in range(n)))
    return path


@pytest.mark.parametrize("rows", [slice(None), slice(5, 90), np.arange(123)[::-2], np.arange(200) % 120])
@pytest.mark.parametrize("columns", [slice(None), [69, 1, 4, 2, 1, 24]])
def test_views_equal_the_array(tmp_path, rows, columns):
    X, y = genotypes()
    packed, X, y = ws.read(write_bed(tmp_path, X)).X[rows][:, columns], X[rows][:, columns], y[rows]
    assert_array_equal(np.asarray(packed), X)
    for weights in (np.ones(len(y)), np.arange(len(y)) % 4, 0.5 + np.arange(len(y)) % 2):
        fold, dense = Rows(weights * 1.0), as_table(X).matrix
        (ours,), (theirs,) = packed.matrix.moments([fold]), dense.moments([fold])
        assert_allclose([ours.mean, ours.sd], [theirs.mean, theirs.sd], atol=1e-13)
        assert_array_equal(ours.plain, theirs.plain)
        assert_array_equal(packed.matrix.extremes(fold), dense.extremes(fold))
        for n_slices in (2, 4):
            ours, theirs = (ws.FeatureScreen(n_slices=n_slices).fit(M, y, weights) for M in (packed, X))
            assert_array_equal(ours.scores_, theirs.scores_)


@pytest.mark.parametrize(
    "model",
    [
        ws.SparseLDACV(cv=3, screen=20, alphas=8),
        make_pipeline(ws.FeatureScreen(k=9), ws.SparseLDA(0.1)),
    ],
)
def test_estimators_take_it(tmp_path, model):
    X, y = genotypes()
    ours, theirs = (
        cross_val_predict(model, M, y, cv=2, method="predict_proba")
        for M in (ws.read(write_bed(tmp_path, X)).X, X)
    )
    assert_allclose(ours, theirs, atol=1e-3)


@pytest.mark.parametrize("categorical", [[], ["rs1"]])
def test_options_and_new_samples(tmp_path, categorical):
    (X, y), (new, _) = genotypes(), genotypes(seed=1)
    age = np.random.default_rng(0).normal(50, 5, len(y)).round(1) + y
    for name in "ab":
        sheet = pd.DataFrame({"id": [f"{name}{i}" for i in range(len(y))], "kind": y, "age": age})
        sheet[::-1].to_csv(tmp_path / f"{name}.csv", index=False)
    options = {"covariates": "age", "where": "age>45", "drop": "rs0", "categorical": categorical}
    data = ws.read(write_bed(tmp_path, X), tmp_path / "a.csv", "kind", **options)
    frames = [pd.DataFrame(np.column_stack([M[:, 1:], age]), columns=data.feature_names) for M in (X, new)]
    assert_array_equal(np.asarray(data.X), frames[0][age > 45])
    for frame in frames:
        for name in categorical:
            frame[name] = frame[name].map({0: "0", 1: "1", 2: "2"})
    model, expected = (
        ws.SparseLDACV(cv=3, screen=20, alphas=8, covariates=["age"]).fit(M, data.y)
        for M in (data.table, replace(as_table(frames[0][age > 45]), metadata=data.metadata))
    )
    batch = ws.read(write_bed(tmp_path, new, "b", swapped=[1, 24]), tmp_path / "b.csv", model=model)
    assert model.get_support()[0]
    assert_allclose(model.predict_proba(batch.X), expected.predict_proba(frames[1]), atol=1e-3)


def test_it_is_never_unpacked_whole(tmp_path):
    X, y = genotypes(2001, 690)
    path = write_bed(tmp_path, X)
    path.write_bytes(path.read_bytes() + np.random.default_rng(0).bytes(501 * 39_310))
    path.with_suffix(".bim").write_text("".join(f"1 rs{j} 0 {j + 1} A G\n" for j in range(40_000)))

    def run():
        data = ws.read(path, target="phenotype", where="IID!=a7", drop="rs9")
        model = ws.SparseLDACV(cv=2, screen=50, alphas=4, n_jobs=1).fit(data.table, data.y)
        return model.predict(ws.read(path, model=model).X)

    assert np.mean(run() == (y + 3).astype(str)) > 0.95
    tracemalloc.start()
    try:
        run()
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 2001 * 40_000  # less than a byte a call
