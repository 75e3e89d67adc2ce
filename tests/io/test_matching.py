"""New samples are read as the model's training columns."""

import numpy as np
import pytest

from widesift.io.matching import read_for_model


@pytest.fixture
def read(tmp_path):
    def read(content, names=("a", "unused", "code"), selected=(0, 2)):
        (tmp_path / "new.csv").write_text(content)
        levels = {2: ("01", "1", "True", "x")}
        return read_for_model(tmp_path / "new.csv", names, list(selected), levels, ["A", "B"])

    return read


def test_columns_match_by_name_and_keep_their_training_kind(read):
    data = read("extra,code,who,a\n1.5,01,p,1\n1.5,1,q,2\noops,1,r,3\n")
    assert list(data.X.columns) == ["a", "unused", "code"]
    assert list(data.X["a"]) == [1, 2, 3], "a feature that looks like a row counter is still a feature"
    assert list(data.X["code"]) == ["01", "1", "1"]
    assert data.sample_names == ["p", "q", "r"]


def test_one_row_is_not_named_by_its_label_or_a_category(read):
    data = read("class,code,a\nA,TRUE,0.5\n")
    assert (data.sample_names, list(data.X["code"])) == (["1"], ["True"])


def test_a_panel_of_one_feature(read):
    np.testing.assert_array_equal(read("a\n0.5\n2\n", selected=[0]).X["a"], [0.5, 2])


def test_booleans_fill_a_feature_that_was_trained_as_0_and_1(read):
    np.testing.assert_array_equal(read("a,code\nTRUE,x\nFalse,x\n,x\n").X["a"], [1, 0, np.nan])


def test_an_unseen_category_is_missing_and_noted(read):
    data = read("a,code\n1,y\n2,x\n")
    assert list(data.X["code"].isna()) == [True, False]
    assert "code=y" in data.notes[0]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("A,code\n1,x\n", "1 of the model's 2 features .missing: 'a'; the file has 'A'"),
        ("a,code\nlow,x\nlow,x\n1,x\n", "line 2, column 'a': 'low' is not a number"),
        ("a,code\n-inf,x\n", "infinite"),
        ("a,a,code\n1,2,x\n", "2 of the columns named 'a' and the training file had 1"),
        ("id,a,code\np,,\nq,,\n", "no usable value"),
    ],
)
def test_data_that_cannot_be_labelled_is_refused(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


def test_repeated_names_pair_in_order(read):
    assert read("g,g\n5,7\n", names=["g", "g#2"], selected=[1]).X["g#2"].iloc[0] == 7
    with pytest.raises(ValueError, match="cannot be paired"):
        read("id,g\np,7\n", names=["g", "g#2"], selected=[0])
