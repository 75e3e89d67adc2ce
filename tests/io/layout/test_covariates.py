"""Covariates come from a sheet or a table, the same way for training and for new samples."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import widesift as ws

N = 24
SHEET = pd.DataFrame(
    {
        "id": [f"s{i}" for i in range(N)],
        "label": np.resize(["a", "b"], N),
        "age": 30.5 + np.arange(N) * 7 % 19,
        "site": np.resize(["north", "south", "west"], N),
        "batch": np.resize([3, 3, 7, 7], N),
    }
)
COUNTS = np.random.default_rng(0).poisson(3, (N, 6)) + 4 * (SHEET[["label"]] == "a").to_numpy()
GENES = pd.DataFrame(COUNTS, index=SHEET["id"]).add_prefix("g")
EXPECTED = np.c_[SHEET["age"], SHEET["site"] == "south", SHEET["site"] == "west", SHEET["batch"] == 7]
OPTIONS = {"covariates": ["Age", "site", "batch"], "categorical": "batch"}


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    SHEET[::-1].to_csv("sheet.csv", index=False, sep=";", decimal=",")
    SHEET.to_csv("ordered.csv", index=False)
    GENES.T.to_csv("genes.csv")
    GENES.join(SHEET.set_index("id")).to_csv("both.csv")
    sparse.save_npz("sparse.npz", sparse.csr_array(COUNTS))


def last_four(data):
    return data.table.matrix.values()[:, -4:]


def fitted(data):
    model = ws.SparseLDA(penalty_weights=[1] * 6 + [0] * 4).fit(data.table, data.y)
    model.metadata_.update(data.metadata)
    return model


@pytest.mark.parametrize(
    "files", [("genes.csv", "sheet.csv"), ("both.csv", None), ("sparse.npz", "ordered.csv")]
)
def test_covariates_are_coded_alike_in_training_and_later(files):
    data = ws.read(*files, "label", **OPTIONS)
    assert data.covariates == data.feature_names[6:] == ["age", "site=south", "site=west", "batch=7"]
    np.testing.assert_array_equal(data.table.matrix.values(), np.c_[COUNTS, EXPECTED])
    np.testing.assert_array_equal(last_four(ws.read(*files, model=fitted(data))), EXPECTED)


def test_a_covariate_of_the_table_can_come_from_a_sheet_later():
    model = fitted(ws.read("both.csv", target="label", **OPTIONS))
    with pytest.raises(ValueError, match=r"needs the covariate 'age'.*--labels"):
        ws.read("genes.csv", model=model)
    SHEET.replace({"site": {"north": "moon"}}).to_csv("new.csv", index=False)
    new = ws.read("genes.csv", "new.csv", model=model)
    expected = EXPECTED.copy()
    expected[SHEET["site"] == "north", 1:3] = np.nan
    np.testing.assert_array_equal(last_four(new), expected)
    assert "'moon'" in " ".join(new.notes)


@pytest.mark.parametrize(
    ("name", "message"), [("label", "is the label"), ("id", "--groups"), ("sex", "no column 'sex'")]
)
def test_a_column_that_cannot_be_a_covariate(name, message):
    with pytest.raises(ValueError, match=message):
        ws.read("genes.csv", "sheet.csv", "label", covariates=name)


def test_row_numbers_are_not_remembered_as_identities():
    GENES.assign(label=["", *SHEET["label"][1:]]).to_csv("bare.csv", index=False)
    bare, named = ws.read("bare.csv", target="label"), ws.read("both.csv", target="label")
    assert (bare.has_identifiers, bare.metadata["sample_names"]) == (False, [])
    assert (named.has_identifiers, named.metadata["sample_names"]) == (True, list(SHEET["id"]))
