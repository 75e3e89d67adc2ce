"""Each operation of each storage kind and view equals the NumPy expression that defines it."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import widesift as ws
from oracles import assert_certified
from problems import counts, mixed_frame
from storage import KINDS
from widesift.matrix import Rows, RowTransform, as_table

WHOLE_NUMBERS = [kind for kind in KINDS if "int8" in kind]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("weighted", [False, True])
def test_against_numpy(kind, weighted, tmp_path):
    rng, (X, _) = np.random.default_rng(0), counts()
    if kind not in WHOLE_NUMBERS:
        X[rng.random(X.shape) < 0.02] = np.nan
    picked, columns = rng.permutation(60)[:50], rng.permutation(80)[:70]
    table, X = as_table(KINDS[kind](X, tmp_path))[picked, columns], X[picked][:, columns]
    factors, which = rng.random(50), np.arange(70) % 3 > 0
    logged = table.transformed(RowTransform(factors, np.log1p, which))
    rows = Rows(np.arange(50) % 4 * 0.7 if weighted else 1.0 * (np.arange(50) % 5 > 0))
    R, B = rng.normal(size=(3, len(rows))), rng.normal(size=(70, 2))
    R -= R.mean(axis=1, keepdims=True)

    for matrix, values in (
        (table.matrix, X),
        (logged.matrix, np.where(which, np.log1p(factors[:, None] * X), X)),
    ):
        own = values[rows.index]
        mean = np.ma.average(np.ma.masked_invalid(own), axis=0, weights=rows.kept).data
        centred = np.nan_to_num(own - mean)
        A, (moments,) = centred * rows.root[:, None], matrix.moments([rows])
        assert_allclose(matrix.values(), values)
        assert_allclose(matrix.centred(rows.index, mean), centred, atol=1e-12)
        assert_allclose(matrix.in_memory().compressed(rows).to_scipy().toarray()[rows.index], own)
        assert_allclose([moments.mean, moments.sd**2], [mean, (A * A).sum(axis=0) / rows.total], atol=1e-12)
        assert_array_equal(moments.complete, ~np.isnan(own).any(axis=0))
        assert_allclose(matrix.extremes(rows)[1], np.nanmax(own, axis=0))
        assert_allclose(matrix.products(rows, moments, R, lambda block, _: block), R @ centred, atol=1e-10)
        assert_array_equal(matrix.products(rows, moments, R, lambda _, at: np.arange(70)[at]), np.arange(70))
        assert_allclose(matrix.times(rows, mean, B), centred @ B, atol=1e-10)
        gram, cross = matrix.gram(rows, mean, 30, R)
        assert_allclose(gram, (A.T @ A)[40:], atol=1e-9)
        assert_allclose(cross, (A.T @ R.T)[40:], atol=1e-9)
        assert_allclose(matrix.compacted(10**9).values(), values)


def test_sparse_indicators_have_true_gaps(shrink):
    frame, y = mixed_frame(600)
    frame["ward"] = [f"w{k}" for k in np.random.default_rng(0).integers(400, size=600)]
    shrink("sparse indicators", "no decoded designs")
    coded = [
        column
        if pd.api.types.is_numeric_dtype(column)
        else pd.get_dummies(column.astype(object)).astype(float).mask(column.isna(), axis=0)
        for _, column in frame.items()
    ]
    assert_certified(ws.scoring_path(frame, y, alphas=12, eps=0.02), np.column_stack(coded).astype(float), y)


def test_a_column_of_identifiers_costs_no_rows_times_levels():
    def frame(n):
        y = np.arange(n) % 2
        values = np.random.default_rng(0).normal(size=(n, 20)) + 1.5 * y[:, None] * (np.arange(20) < 6)
        return pd.DataFrame(values).add_prefix("g").assign(sample=[f"S{i}" for i in range(n)]), y

    ws.SparseLDACV().fit(*frame(1500))  # Compiling allocates too.
    X, y = frame(20_000)
    tracemalloc.start()
    try:
        model = ws.SparseLDACV().fit(X, y)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert model.get_support()[:6].all()
    assert peak < 20_000**2 / 4  # a thirtieth of the dense indicators
