"""AnnData and data frames, in the estimators and in `read`."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.pipeline import make_pipeline

import widesift as ws
from widesift.cli import main

anndata = pytest.importorskip("anndata")

Y = np.resize(["B", "T/NK"], 60)
COUNTS = (
    np.random.default_rng(0).poisson(0.4 + 20 * np.outer(Y == "B", np.arange(200) < 3)).astype(np.float32)
)
FRAME = pd.DataFrame(COUNTS, [f"c{i}" for i in range(60)], [f"g{j}" for j in range(200)])


def cells(kind=sparse.csr_matrix):
    obs = pd.DataFrame({"type": Y}, FRAME.index)
    return anndata.AnnData(kind(COUNTS), obs, pd.DataFrame(index=FRAME.columns))


@pytest.mark.parametrize("kind", [np.array, sparse.csr_matrix, sparse.csc_array])
@pytest.mark.parametrize("normalize", ["none", "library"])
def test_features_are_matched_by_name(kind, normalize):
    adata = cells(kind)
    model = ws.SparseLDA(normalize=normalize).fit(adata, adata.obs["type"])
    expected = ws.SparseLDA(normalize=normalize).fit(FRAME, Y).predict_proba(FRAME)
    assert_allclose(model.predict_proba(adata[:, ::-1]), expected, atol=1e-5)
    assert model.score(adata[:, 198::-1], Y) == 1
    with pytest.raises(ValueError, match="the AnnData lacks"):
        model.predict(adata[:, 3:])
    if normalize == "library":
        with pytest.raises(ValueError, match="library"):
            model.predict(adata[:, model.get_support()])


def test_names_in_a_column_of_var_and_repeats():
    model, new = ws.SparseLDA().fit(cells(), Y), cells()[:, ::-1].copy()
    new.var["gene_ids"], new.var_names = new.var_names, ["same"] * 200
    assert_array_equal(model.predict(new), Y)
    with pytest.raises(ValueError, match="var_names_make_unique"):
        ws.SparseLDA().fit(new, Y)


def test_pipelines_assessment_and_order():
    adata = cells()
    pipeline = make_pipeline(ws.FeatureScreen(k=5), ws.SparseLDA()).fit(adata, Y)
    assert_array_equal(pipeline.predict(adata[:, ::-1]), Y)
    assert ws.assess(pipeline, adata, Y, repeats=1).error == ws.assess(ws.SparseLDA(), adata, Y).error == 0
    with pytest.raises(ValueError, match="another order"):
        ws.SparseLDACV().fit(adata, adata.obs["type"][::-1])


@pytest.mark.parametrize("kind", [np.array, sparse.csr_matrix])
def test_a_backed_file(tmp_path, kind):
    cells(kind).write_h5ad(tmp_path / "a.h5ad")
    backed = anndata.read_h5ad(tmp_path / "a.h5ad", backed="r")
    assert ws.SparseLDA().fit(backed, Y).score(backed, Y) == 1
    backed.file.close()


def test_donors_in_obs_are_held_out_together_as_from_a_file():
    adata = cells()
    adata.obs["donor"] = np.arange(60) // 4
    with pytest.warns(UserWarning, match="donor"):
        groups = ws.SparseLDACV().fit(adata, Y).grouping_.groups
    assert_array_equal(pd.factorize(groups)[0], pd.factorize(ws.read(adata, target="type").groups)[0])


def test_read_takes_a_layer_and_the_model_keeps_to_it():
    adata = cells()
    adata.layers["counts"], adata.X = adata.X, -adata.X
    data = ws.read(adata, target="type", layer="counts")
    assert_array_equal(data.X.toarray(), COUNTS)
    model = ws.SparseLDA().fit(data.table, data.y)
    assert_array_equal(model.predict(adata), Y)
    assert_array_equal(model.predict(ws.read(adata, model=model).table), Y)


def test_read_takes_frames(tmp_path):
    frame = FRAME.assign(type=Y)
    for each in (frame, FRAME.astype(pd.SparseDtype("float32", 0)).assign(type=Y)):
        data = ws.read(each, target="type")
        assert_array_equal(np.asarray(data.table), COUNTS)
        assert (data.sample_names, list(data.y)) == (list(FRAME.index), list(Y))
    assert sparse.issparse(data.X)
    model = ws.SparseLDA().fit(data.table, data.y)
    polars = pytest.importorskip("polars")
    for new in (FRAME.iloc[:, ::-1], FRAME.T, polars.DataFrame(FRAME.to_dict("list"))):
        assert_array_equal(model.predict(ws.read(new, model=model).table), Y)
    with pytest.raises(TypeError, match="not ndarray"):
        ws.read(COUNTS)


def test_predict_writes_what_the_name_says(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    cells().write_h5ad("new.h5ad")
    ws.save(ws.SparseLDA().fit(cells(), Y), "model.npz")
    main(["predict", "model.npz", "new.h5ad", "--out", "labels.h5ad"])
    assert anndata.read_h5ad("labels.h5ad").obs["label"].to_dict() == dict(zip(FRAME.index, Y, strict=True))
    with pytest.raises(SystemExit):
        main(["predict", "model.npz", "new.h5ad", "--out", "labels.xlsx"])
    assert "writes no .xlsx file" in capsys.readouterr().err
