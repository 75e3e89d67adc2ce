"""Containers keep their meaning on the way in and out: row order, precision, and where the data lives."""

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pytest
from dask.callbacks import Callback
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import config_context
from sklearn.linear_model import LogisticRegression

import widesift as ws
from problems import counts, mixed_frame, planted
from widesift.report import HeatMapDisplay, PathDisplay, VariatesDisplay


def fitted(X):
    return ws.SparseLDA().fit(X, planted(p=20)[1])


ENTRIES = {
    "fixed": (lambda X, **given: ws.SparseLDA().fit(X, **given), "y sample_weight"),
    "tuned": (lambda X, **given: ws.SparseLDACV(alphas=3).fit(X, **given), "y groups sample_weight"),
    "dense": (lambda X, **given: ws.PenalizedLDA().fit(X, **given), "y groups sample_weight"),
    "screen": (lambda X, **given: ws.FeatureScreen().fit(X, **given), "y sample_weight"),
    "path": (lambda X, **given: ws.scoring_path(X, alphas=3, **given), "y sample_weight"),
    "score": (lambda X, **given: fitted(X).score(X, **given), "y sample_weight"),
    "assess": (lambda X, **given: ws.assess(ws.SparseLDA(), X, **given), "y groups"),
    "foreign": (lambda X, **given: ws.assess(LogisticRegression(), X, **given), "y groups"),
    **{
        display.__name__: (lambda X, y, display=display: display.from_estimator(fitted(X), X, y), "y")
        for display in (HeatMapDisplay, PathDisplay, VariatesDisplay)
    },
}
NAMES = [f"s{i}" for i in range(60)]


@pytest.mark.parametrize(
    ("entry", "argument"), [(entry, name) for entry, (_, names) in ENTRIES.items() for name in names.split()]
)
def test_a_series_in_another_order_is_refused(entry, argument):
    X, y = planted(p=20)
    values = {"y": y, "groups": np.arange(60) // 2, "sample_weight": np.ones(60)}[argument]
    with pytest.raises(ValueError, match=f"^{argument} has the samples of X in another order .row 0 is '0'"):
        ENTRIES[entry][0](pd.DataFrame(X), **{"y": y, argument: pd.Series(values)[::-1]})


@pytest.mark.parametrize(
    ("ours", "theirs", "refused"),
    [
        (NAMES, NAMES, False),
        (NAMES, range(60), False),
        (range(60), range(0, 120, 2), False),  # one of the two was numbered afresh
        (["a", "b"] * 30, ["a", "b"] * 30, False),
        (NAMES, sorted(NAMES), True),
        (NAMES, [*NAMES[1:], "other"], True),
        (["a", "b"] * 30, ["b", "a"] * 30, True),
        (list(map(str, range(60))), range(60)[::-1], True),
        (
            pd.MultiIndex.from_product([range(30), [0, 1]]),
            pd.MultiIndex.from_product([range(30), [1, 0]]),
            True,
        ),
    ],
)
def test_which_indexes_show_another_order(ours, theirs, refused):
    X, y = planted(p=20)
    frame, labels = pd.DataFrame(X, ours), pd.Series(y, theirs)
    if refused:
        with pytest.raises(ValueError, match="another order"):
            ws.FeatureScreen().fit(frame, labels)
    else:
        assert_array_equal(
            ws.FeatureScreen().fit(frame, labels).scores_, ws.FeatureScreen().fit(X, y).scores_
        )


@pytest.fixture
def data(tmp_path):
    X, y = mixed_frame()
    X.assign(id=[f"s{i}" for i in range(len(y))], label=y).to_csv(tmp_path / "data.csv", index=False)
    return ws.read(tmp_path / "data.csv", target="label")


def test_a_table_is_checked_by_its_sample_names(data, tmp_path):
    labels = pd.Series(data.y, data.sample_names).sort_index()
    with pytest.raises(ValueError, match=r"row 2 is 's2' in X and 's10' in y.*y.loc\[data.sample_names\]"):
        ws.SparseLDA().fit(data.table, labels)
    model = ws.SparseLDA().fit(data.table, labels.loc[data.sample_names])
    new = ws.read(tmp_path / "data.csv", model=model)
    assert model.score(new.table, labels.loc[new.sample_names]) == np.mean(
        model.predict(data.table) == data.y
    )
    with pytest.raises(ValueError, match="another order"):
        model.score(new.table, labels)


def test_set_output_on_a_table(data):
    screen = ws.FeatureScreen(k=2).fit(data.table, data.y)
    assert screen.transform(data.table).metadata["sample_names"] == data.sample_names
    with config_context(transform_output="pandas"):
        pd.testing.assert_frame_equal(
            screen.transform(data.table), data.X[["dose", "site"]], check_names=False
        )
    frame = screen.set_output(transform="polars").transform(data.table)
    assert frame.columns == ["dose", "site"]
    assert frame["site"].to_list() == [None if pd.isna(site) else site for site in data.X["site"]]


@pytest.mark.parametrize("output", ["default", "pandas", "polars"])
@pytest.mark.parametrize("library", [pd, pl])
def test_a_frame_keeps_its_names(library, output):
    X, y = planted(p=20)
    frame = library.DataFrame({f"g{j}": column for j, column in enumerate(X.T)})
    kept = ws.FeatureScreen(k=6).set_output(transform=output).fit_transform(frame, y)
    assert list(kept.columns) == [f"g{j}" for j in range(6)]
    assert_array_equal(kept.to_numpy(), X[:, :6])


@pytest.mark.parametrize("chunk", [np.asarray, sparse.csr_array, sparse.csc_matrix])
def test_a_dask_array_stays_lazy(chunk):
    X, y = counts()
    X = np.roll(X, 27, axis=1)  # the markers lie in two chunks
    lazy = da.from_array(X, chunks=(25, 30)).map_blocks(chunk)
    screen, tasks = ws.FeatureScreen(k=5).fit(X, y), []
    with Callback(pretask=lambda key, *_: tasks.append(key)):
        kept = screen.transform(lazy)
    assert isinstance(kept, da.Array)
    assert tasks == []
    assert_allclose(
        ws.SparseLDA().fit(kept, y).coef_, ws.SparseLDA().fit(screen.transform(X), y).coef_, atol=1e-6
    )
    assert_array_equal(screen.set_output(transform="pandas").transform(lazy), X[:, screen.get_support()])


@pytest.mark.parametrize(
    "hold",
    [
        np.asarray,
        sparse.csr_array,
        lambda X: sparse.csc_array(X * (X > 3)),
        pd.DataFrame,
        lambda X: pd.DataFrame(X).rename(columns=str).assign(kind=["a", "b"] * 30),
        lambda X: da.from_array(X, chunks=30),
    ],
    ids=["dense", "full sparse", "sparse", "frame", "mixed frame", "dask"],
)
def test_extended_precision_equals_double(hold):
    def results(dtype):
        X, y = counts(p=30)
        X, y, weights, groups = (v.astype(dtype) for v in (X, y, 1 + np.arange(60) % 2, np.arange(60) // 2))
        model = ws.SparseLDACV(cv=2, alphas=4).fit(X := hold(X), y, groups, weights)
        screen = ws.FeatureScreen().fit(X, pd.Series(y), weights)
        return model.predict_proba(X), model.score(X, y), screen.scores_, ws.scoring_path(X, y, 3).coef(2)

    for ours, expected in zip(results(np.longdouble), results(np.float64), strict=True):
        assert_array_equal(ours, expected)
