"""Each column gets its role: feature, label, group or identifier."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import widesift as ws

SHARED = Path(__file__).parents[3] / "shared" / "data"
BASE = {"x": [0.5, 1.5, 0.25, 4, 2, 9], "class": list("ABCABC")}


@pytest.fixture
def read(tmp_path):
    def read(columns, target="class", **options):
        pd.DataFrame(columns | {k: v for k, v in BASE.items() if k not in columns}).to_csv(
            tmp_path / "t.csv", index=False
        )
        return ws.read(tmp_path / "t.csv", target=target, **options)

    return read


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("who", list("pqrstu")),
        ("n", list("123456")),
        ("n", list("012345")),
        ("code", ["007", "008", "1e5", "12", "13", "99"]),
        ("Sample ID", ["1e5", "17", "NA", "3", "900", "41"]),
        ("patient_id", list("ppqqrr")),
    ],
)
@pytest.mark.parametrize("first", [True, False])
def test_identifiers_name_the_samples_and_are_not_features(read, name, cells, first):
    data = read({name: cells} if first else BASE | {name: cells})
    assert data.feature_names == ["x"]
    assert data.sample_names == cells
    assert data.left_out == {name: "identifier"}
    assert name in data.notes[0]


def test_names_are_preferred_to_a_counter_and_can_be_chosen(read):
    columns = {"Idx": range(1, 7), "who": list("pqrstu"), "tube": list("ffffgg")}
    assert read(columns).sample_names == list("pqrstu")
    assert read(columns, id_column="tube").sample_names == list("ffffgg")
    assert read(columns, keep="Idx").feature_names == ["Idx", "tube", "x"]


def test_genes_with_names_like_id_are_features(read):
    names = ["BID", "ID1", "MID1", "Bid", "lipid"]
    assert read(dict.fromkeys(names, (5, 9, 2, 7, 11, 40))).feature_names == [*names, "x"]


@pytest.mark.parametrize("cells", [["ill", "well", "QC"] * 2, ["Sample", "Sample", "QC"] * 2])
def test_a_column_that_restates_the_label_is_left_out_unless_kept(read, cells):
    data = read({"kind": cells})
    assert (data.feature_names, data.left_out) == (["x"], {"kind": "restates the label"})
    assert "'kind'" in data.notes[0]
    assert read({"kind": cells}, keep=["kind"]).feature_names == ["kind", "x"]


def test_perfect_markers_stay(read):
    rng = np.random.default_rng(0)
    snps = {f"rs{j}": rng.permutation(["AA", "Aa", "aa", "AA", "AA", "AA"]) for j in range(20)}
    data = read(snps | {"snp": ["AA", "Aa", "aa"] * 2, "flag": [1, 0, 0] * 2})
    assert list(data.X["snp"]) == ["AA", "Aa", "aa"] * 2
    assert list(data.X["flag"]) == [1, 0, 0] * 2
    assert "'flag'" in data.notes[-1]


def test_categories_merge_the_case_of_words_and_keep_none(read):
    data = read(
        {"sex": ["male", "Male", "male", "female", "NA", "female"], "pain": ["None"] * 4 + ["mild"] * 2}
    )
    assert list(data.X["sex"].cat.categories) == ["female", "male"]
    assert list(data.X["sex"].cat.codes) == [1, 1, 1, 0, -1, 0]
    assert list(data.X["pain"].cat.categories) == ["None", "mild"]


def test_codes_are_categorical_on_request(read):
    columns = {"stage": ["1", "2", "2", "1", "3", "X"]}
    with pytest.raises(ValueError, match=r"line 7, column 'stage': 'X'.*--categorical"):
        read(columns)
    assert list(read(columns, categorical="stage").X["stage"]) == columns["stage"]
    assert read(columns, drop="stage").feature_names == ["x"]


def test_a_measurement_mostly_under_its_detection_limit_is_not_a_category(read):
    with pytest.raises(ValueError, match="'<LOD' is not a number"):
        read({"il6": ["<LOD"] * 4 + ["0.3", "0.9"]})


def test_repeated_names_are_kept_apart(tmp_path):
    (tmp_path / "t.csv").write_text("g,g,g#2,g,class\n5,6,7,8,A\n4,3,2,1,B\n")
    data = ws.read(tmp_path / "t.csv", target="class")
    assert data.X.iloc[0].to_dict() == {"g": 5, "g#3": 6, "g#2": 7, "g#4": 8}


def test_labels_that_differ_in_case_or_spaces_are_one_class(read):
    data = read({"class": ["Tumour", "tumour ", " Tumour", "normal", "normal", "NORMAL"]})
    assert list(data.y) == ["Tumour"] * 3 + ["normal"] * 3
    assert "case or spaces" in data.notes[0]


@pytest.mark.parametrize("labels", [["Na", "None", "no"], ["01", "1", "1e5"], ["TRUE", "FALSE", "x"]])
def test_labels_stay_as_typed(read, labels):
    assert list(read(BASE | {"class": labels * 2}).y) == labels * 2


def test_samples_with_an_empty_label_are_left_out_and_counted(read):
    data = read({"n": range(1, 7), "class": ["A", "", "B", " ", "A", "B"]})
    assert (data.sample_names, list(data.X["x"])) == (["1", "3", "5", "6"], [0.5, 0.25, 2, 9])
    assert data.n_unlabelled == 2
    assert "2 of 6" in data.notes[0]


@pytest.mark.parametrize(
    ("target", "message"),
    [("outcome", "no column 'outcome'.*candidates: 'class', 'sex'$"), ("x", "continuous")],
)
def test_a_wrong_target_is_explained(read, target, message):
    with pytest.raises(ValueError, match=message):
        read({"sex": list("mmmfff")}, target=target)


def test_without_a_target_there_are_no_labels(read):
    data = read({}, target=None)
    assert (data.y, data.feature_names) == (None, ["x", "class"])


def test_groups(read):
    data = read({"donor": ["07", "07", "7", "7", "8", "8"]}, groups="donor")
    assert (list(data.groups), data.feature_names) == (["07", "07", "7", "7", "8", "8"], ["x"])
    with pytest.raises(ValueError, match="no value repeats"):
        read({"donor": list("abcdef")}, groups="donor")
    with pytest.raises(ValueError, match=r"line 4.*group is empty"):
        read({"donor": ["a", "a", "", "b", "b", "b"]}, groups="donor")


@pytest.mark.skipif(not SHARED.exists(), reason="the shared data is absent")
@pytest.mark.parametrize("name", ["splice", "arrhythmia", "audiology", "ehgdp_microsat"])
def test_real_tables_read_as_pandas_reads_them(name):
    path = SHARED / f"{name}.csv.gz"
    data = ws.read(path, target="class")
    expected = pd.read_csv(path, keep_default_na=False, na_values=[""])
    assert list(data.y) == list(expected.pop("class"))
    assert data.feature_names == list(expected.columns)
    assert np.array_equal(data.X.isna(), expected.isna())
    assert (data.X.to_numpy(object) == expected.to_numpy(object))[expected.notna()].all()
