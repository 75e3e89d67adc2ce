"""One rule says what is missing, in labels, covariates and values."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import widesift as ws
from exports import GENES, SAMPLES, Y, counts, fit, predict, read, write, write_sheet


@pytest.mark.parametrize("word", ["NA", "[Not Available]", "[not applicable]", "#N/A", "nan"])
def test_the_usual_spellings(word):
    write_sheet(group=[word] * 4 + Y[4:], age=[*range(30, 53), word])
    frame = counts().astype(object)
    frame.iloc[0, 5] = word
    data = read(write(frame), covariates="age")
    assert (list(data.y), data.n_unlabelled) == (Y[4:], 4)
    assert np.argwhere(data.X.isna().to_numpy()).tolist() == [[1, 0], [19, 40]]
    assert word in " ".join(data.notes)


def test_na_among_continents_is_asked_about():
    regions = ["EU", "AS", "NA"] * 8
    write_sheet(group=regions)
    with pytest.raises(ValueError, match=r"--keep NA .* --missing NA"):
        read(write(counts()))
    assert set(read(missing="NA").y) == {"EU", "AS"}
    data = read(keep="NA")
    assert list(data.y) == list(read(model=fit(data)).y) == regions


def test_a_word_is_offered_as_a_code_and_the_model_remembers_it():
    table = counts().T.astype(object).assign(group=Y)
    table.iloc[::5, :9] = "Undetermined"
    with pytest.raises(ValueError, match="--missing 'Undetermined'"):
        ws.read(write(table), target="group")
    data = ws.read("data.tsv", target="group", missing="undetermined")
    np.testing.assert_array_equal(data.X.isna(), table[GENES] == "Undetermined")
    new = ws.read("data.tsv", model=(model := fit(data)), impute_missing=True)
    assert new.X.loc["K01", GENES[:9]].isna().all()
    assert model.metadata_["missing"] == ["undetermined"]


@pytest.mark.parametrize("in_rows", [False, True])
def test_zeros_far_below_the_rest_are_questioned_and_can_be_missing(in_rows):
    blanks = counts().mask(np.random.default_rng(0).random((40, 24)) < 0.1)
    write(blanks.fillna(0).T if in_rows else blanks.fillna(0))
    assert "--missing 0" in read().notes[-1]
    data = read(missing=0)
    np.testing.assert_array_equal(data.X, blanks.T)
    model = fit(data)
    used = model.get_support()
    np.testing.assert_array_equal(ws.read("data.tsv", model=model).X.loc[:, used], blanks.T.loc[:, used])
    assert not any("--missing" in note for note in read(write(counts() // 200)).notes)


def test_a_code_holds_for_labels_and_covariates_but_spares_names_and_a_column_of_0_and_1():
    write_sheet(range(24), group=["-99.0", *[1, 0] * 11, 1], sex=[0, 1, 1] * 8, age=[*range(23), -99])
    data = read(write(counts().set_axis(range(24), axis=1).T), missing=[0, -99], covariates=["sex", "age"])
    assert (data.sample_names[0], list(data.y[:2])) == ("1", ["1", "0"])
    assert read(missing=-99, where="age<5").sample_names == list("1234")
    assert data.X[["sex", "age"]].isna().sum().tolist() == [0, 1]


def test_codes_in_a_matrix():
    values = counts().T.to_numpy(dtype=np.float32)
    values[0, 0] = -999.9
    np.save("x.npy", values)
    assert np.isnan(np.asarray(read("x.npy", missing="-999.9").X)).sum() == 1
    sparse.save_npz("x.npz", sparse.csr_array(values))
    assert np.isnan(read("x.npz", missing="-999.9").X.data).sum() == 1
    with pytest.raises(ValueError, match="sparse or stays on disk"):
        read("x.npz", missing=0)


@pytest.mark.parametrize("unknown", ["-9", "-9.0", "0", "nan", "absent"])
def test_plink_phenotypes(unknown):
    codes = [unknown] * 4 + ["1", "2"] * 10
    Path("c.bed").write_bytes(b"\x6c\x1b\x01" + bytes(range(6)))
    Path("c.bim").write_text("1 rs1 0 100 A G\n")
    Path("c.fam").write_text("".join(f"{s} {s} 0 0 0 {c}\n" for s, c in zip(SAMPLES, codes, strict=True)))
    sheet = pd.DataFrame({"FID": SAMPLES, "IID": SAMPLES, "T2D": codes, "copies": [0, 1, 2] * 7 + [-9] * 3})
    sheet.to_csv("pheno.txt", sep=" ", index=False)
    data = ws.read("c.bed", "pheno.txt", "T2D", covariates="copies")
    assert list(data.y) == list(ws.read("c.bed", target="phenotype").y) == codes[4:]
    assert np.isnan(np.asarray(data.X)[:, 1]).sum() == 3


@pytest.mark.parametrize("null", ["-666", "na"])
def test_gct_nulls(null):
    labels = "\t".join(["subtype", *Y[:20], *[null] * 4])
    header, body = counts().to_csv(sep="\t").split("\n", 1)
    Path("x.gct").write_text(f"#1.3\n40\t24\t0\t1\n{header}\n{labels}\n{body}")
    assert list(ws.read("x.gct", target="subtype").y) == Y[:20]


@pytest.mark.parametrize("normalize", ["log", "library"])
def test_an_unlisted_taxon_can_be_zero(normalize):
    frame = counts()
    frame.iloc[:5, ::2] = 0
    model = fit(read(write(frame)), normalize=normalize)
    controls = frame.iloc[:, ::2]
    expected = model.predict_proba(ws.read(write(controls), model=model).table)
    with pytest.raises(ValueError, match="--absent-as-zero"):
        predict(model, write(controls[5:]))
    new = ws.read("data.tsv", model=model, absent_as_zero=True)
    np.testing.assert_allclose(model.predict_proba(new.table), expected)
    with pytest.raises(ValueError, match="has 0 of the model's"):
        predict(model, write(controls.rename(index=str.lower)), absent_as_zero=True)
