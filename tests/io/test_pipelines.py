"""Names, categories and alleles survive a pipeline, and `ws.read` lays out new files for one."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import widesift as ws
from large_files import counts, write_anndata
from problems import mixed_frame
from studies import study
from widesift.matrix import as_table

SCREEN, LDA = ws.FeatureScreen(k=8), ws.SparseLDA(0.05)
PIPELINES = {
    "plain": make_pipeline(SCREEN, LDA),
    "frames": clone(make_pipeline(SCREEN, LDA)).set_output(transform="pandas"),
    "nested": make_pipeline(make_pipeline(ws.FeatureScreen(k=20), "passthrough"), make_pipeline(SCREEN, LDA)),
    "search": GridSearchCV(make_pipeline(SCREEN, LDA), {"featurescreen__k": [1, 8]}, cv=2),
    "foreign": make_pipeline(SCREEN, StandardScaler(), LogisticRegression()),
    "variates": make_pipeline(LDA, LogisticRegression()),
}
every_pipeline = pytest.mark.parametrize("pipeline", PIPELINES.values(), ids=PIPELINES)


def genotypes(seed, n=120, p=40):
    y = np.arange(n) % 2
    frequency = np.where(np.arange(p) % 5 == 3, 0.05 + 0.45 * y[:, None], 0.3)
    return np.random.default_rng(seed).binomial(2, frequency), y


def write_bed(path, X, order=None, alleles=lambda j: "A G"):
    order = np.arange(X.shape[1]) if order is None else order
    codes = np.array([3, 2, 0], np.uint8)[X[:, order]].T.reshape(len(order), -1, 4)
    path.write_bytes(b"\x6c\x1b\x01" + (codes @ np.array([1, 4, 16, 64], np.uint8)).tobytes())
    path.with_suffix(".bim").write_text("".join(f"1 rs{j} 0 {j + 1} {alleles(j)}\n" for j in order))
    path.with_suffix(".fam").write_text("".join(f"f s{i} 0 0 0 -9\n" for i in range(len(X))))
    return path


@every_pipeline
def test_swapped_and_reordered_sites_are_aligned_or_refused(tmp_path, pipeline):
    (X, y), (new, truth) = genotypes(0), genotypes(1)
    model = clone(pipeline).fit(ws.read(write_bed(tmp_path / "train.bed", X)).table, y)
    expected = clone(pipeline).fit(X, y).predict_proba(new)
    assert np.mean(expected.argmax(axis=1) == truth) > 0.9

    path = write_bed(tmp_path / "new.bed", 2 - new, np.arange(40)[::-1], lambda j: "G A")
    assert_allclose(model.predict_proba(ws.read(path, model=model).table), expected, atol=1e-5)
    with pytest.raises(ValueError, match="other alleles"):
        model.predict(ws.read(write_bed(path, 2 - new, alleles=lambda j: "G A")).table)


@pytest.mark.parametrize("name", ["plain", "foreign"])
def test_training_frequencies_tell_the_strand(tmp_path, name):
    def alleles(j):
        return "A T" if j == 13 else "A G"

    (X, y), (new, _) = genotypes(0), genotypes(1)
    train = ws.read(write_bed(tmp_path / "train.bed", X, alleles=alleles))
    model = clone(PIPELINES[name]).fit(train.table, y)
    turned = np.where(np.arange(40) == 13, 2 - new, new)
    data = ws.read(write_bed(tmp_path / "new.bed", turned, alleles=alleles), model=model)
    assert_array_equal(np.asarray(data.X)[:, 13], new[:, 13])


@pytest.mark.parametrize("form", ["X", "table"])
@pytest.mark.parametrize("name", ["plain", "frames", "nested"])
def test_names_and_categories_reach_the_classifier(tmp_path, name, form):
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(120, 20))).add_prefix("g")
    (X, y), (new, truth) = mixed_frame(), mixed_frame(seed=1)
    noise.join(X).assign(label=y).to_csv(tmp_path / "train.csv", index=False)
    noise.join(new).iloc[:, ::-1].to_csv(tmp_path / "new.csv", index=False)
    data = ws.read(tmp_path / "train.csv", target="label")
    model = clone(PIPELINES[name]).fit(getattr(data, form), y)
    last = model[-1][-1] if name == "nested" else model[-1]
    assert {"dose", "site"} == set(last.selected_["feature"][:2])
    assert "nose" in set(last.selected_["level"])
    assert model.score(getattr(ws.read(tmp_path / "new.csv", model=model), form), truth) > 0.9


def test_a_foreign_step_sees_the_training_codes(tmp_path):
    sites, y = np.resize(["arm", "ear", "leg"], 60), np.resize(["A", "E", "L"], 60)
    pd.DataFrame({"x": np.arange(60) // 3 + 0.5, "site": sites}).to_csv(tmp_path / "train.csv", index=False)
    table = ws.read(tmp_path / "train.csv", samples_in="rows").table
    model = make_pipeline(ws.FeatureScreen(k=2), LogisticRegression()).fit(table, y)
    (tmp_path / "new.csv").write_text("site,x\nleg,1.5\near,2.5\n")
    assert list(model.predict(ws.read(tmp_path / "new.csv", model=model).table)) == ["L", "E"]
    other = as_table(pd.DataFrame({"x": [1.5, 2.5, 3.5], "site": ["leg", "back", None]}))
    assert_array_equal(np.asarray(model[0].transform(other)), [[1.5, 2], [2.5, np.nan], [3.5, np.nan]])


@pytest.mark.parametrize("memory", [None, "20KB"])
def test_a_library_after_the_screen(tmp_path, memory):
    (X, sheet), (new, _) = counts(0), counts(1)
    pipeline = make_pipeline(ws.FeatureScreen(k=250), ws.SparseLDA(0.3, normalize="library"))
    data = ws.read(write_anndata(tmp_path / "train.h5ad", X, sheet), target="label")
    expected = pipeline.fit(data.table, data.y).predict_proba(pd.DataFrame(new).add_prefix("x"))
    path = write_anndata(tmp_path / "new.h5ad", new[:, ::-1].copy(), sheet, range(300)[::-1])
    found = pipeline.predict_proba(ws.read(path, model=pipeline, memory=memory).table)
    assert_allclose(found, expected, atol=1e-5)


def test_a_pipeline_has_the_checks_of_its_classifier(tmp_path):
    frame = study(["a", "b"])
    X, path = frame.filter(like="g"), tmp_path / "new.csv"
    model = clone(PIPELINES["plain"]).fit(X, frame["label"])
    (X * 100).to_csv(path, index=False)
    with pytest.raises(ValueError, match="another scale"):
        ws.read(path, model=model)
    X.drop(columns="g0").to_csv(path, index=False)
    with pytest.raises(ValueError, match="missing: 'g0'"):
        ws.read(path, model=model)
    assert model.score(ws.read(path, model=model, impute_missing=True).table, frame["label"]) > 0.9
    with pytest.raises(ValueError, match="impute_missing needs a widesift classifier"):
        ws.read(path, model=clone(PIPELINES["foreign"]).fit(X, frame["label"]), impute_missing=True)


@pytest.mark.parametrize("effect", [0, 30])
def test_covariates_that_the_screen_keeps_or_drops(tmp_path, effect):
    frame, path = study(["a", "b", "c"]), tmp_path / "data.csv"
    frame["age"] = 50 + np.arange(60) // 3 + effect * (frame["label"] == "a")
    frame.to_csv(path, index=False)
    data = ws.read(path, target="label", covariates="age")
    model = make_pipeline(ws.FeatureScreen(k=4), ws.SparseLDA(0.01)).fit(data.table, data.y)
    assert ("age" in model[-1].feature_names_in_) == (effect > 0)
    for each in (model, model[-1]):
        assert_allclose(each.predict_proba(ws.read(path, model=each).table), model.predict_proba(data.table))


def test_models_that_no_file_can_be_matched_to(tmp_path):
    X, y = genotypes(0)
    path = write_bed(tmp_path / "new.bed", X)
    with pytest.raises(ValueError, match="StandardScaler records no categories or alleles"):
        ws.read(path, model=make_pipeline(StandardScaler(), ws.SparseLDA()).fit(X, y))
    for name in ("plain", "search"):
        with pytest.raises(NotFittedError):
            ws.read(path, model=PIPELINES[name])
