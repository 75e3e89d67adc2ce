"""GEO series matrices, and GCT with CLS."""

import gzip

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import widesift as ws
from widesift.io.formats.gct import read_cls

GEO = """!Series_title\t"A study"

!Sample_title\t"one"\t"two"\t"three"
!Sample_geo_accession\t"GSM1"\t"GSM2"\t"GSM3"
!Sample_characteristics_ch1\t"tissue: liver"\t"age: 50"\t"Tissue: lung"
!Sample_characteristics_ch1\t"age: 41"\t"tissue: NA"\t""
!series_matrix_table_begin
"ID_REF"\t"GSM1"\t"GSM2"\t"GSM3"
"007"\t1.5\tnull\t3
"1e5"\t4\t5.25\t
!series_matrix_table_end
"""
GCT = "#1.2\n2\t3\nName\tDescription\ta\tb\tc\n007\tfirst, gene\t1.5\tNA\t3\n1e5\tna\t4\t5.25\t\n"
VALUES = [[1.5, 4], [np.nan, 5.25], [3, np.nan]]


def write(path, text):
    path.write_bytes(gzip.compress(text.encode()) if path.suffix == ".gz" else text.encode())
    return path


def as_a_spreadsheet_saves(text):
    lines = text.replace('"', "").replace("1.5", "1,5").replace("5.25", "5,25").splitlines()
    return "\ufeff" + "".join(line + "\t" * (6 - line.count("\t")) + "\r\n" for line in lines)


@pytest.mark.parametrize("save", [str, as_a_spreadsheet_saves])
@pytest.mark.parametrize("name", ["GSE1_series_matrix.txt.gz", "renamed.txt"])
def test_geo_with_ragged_characteristics(tmp_path, read, save, name):
    data = read(write(tmp_path / name, save(GEO)))
    assert_array_equal(data.values, VALUES)
    assert (data.sample_names, data.feature_names) == (["GSM1", "GSM2", "GSM3"], ["007", "1e5"])
    assert data.samples["tissue"].tolist() == ["liver", "NA", "lung"]
    assert data.samples["age"].tolist() == ["41", "50", ""]


def test_geo_annotation_follows_the_accessions(tmp_path, read):
    text = GEO.replace('"ID_REF"\t"GSM1"\t"GSM2"', '"ID_REF"\t"GSM2"\t"GSM1"')
    assert read(write(tmp_path / "a.txt", text)).samples["title"].tolist() == ["two", "one", "three"]


@pytest.mark.parametrize("save", [str, as_a_spreadsheet_saves])
def test_gct(tmp_path, read, save):
    write(tmp_path / "other.cls", save("3 2 1\n# ALL AML\n0 1 0\n"))
    data = read(write(tmp_path / "a.gct", save(GCT)))
    assert_array_equal(data.values, VALUES)
    assert (data.sample_names, data.feature_names) == (["a", "b", "c"], ["007", "1e5"])
    assert data.features["Description"].tolist() == ["first, gene", "na"]
    assert data.samples[data.default_target].tolist() == ["ALL", "AML", "ALL"]


def test_gct_with_annotation_on_both_axes(tmp_path, read):
    text = "#1.3\n1\t2\t2\t1\nid\tsymbol\tchr\ta\tb\ntype\tna\tna\tx\ty\ng\tTP53\t17\t1\t2\n"
    data = read(write(tmp_path / "a.gct.gz", text))
    assert data.values.tolist() == [[1], [2]]
    assert (data.samples["type"].tolist(), data.features["chr"].tolist()) == (["x", "y"], ["17"])


def test_a_cls_file_is_not_lent_to_another_gct(tmp_path, read):
    train, test = write(tmp_path / "train.gct", GCT), write(tmp_path / "test.gct", GCT)
    labels = write(tmp_path / "train.cls", "3 2 1\n# x y\nx y x\n")
    assert read(train).default_target == "class"
    assert read(train, find_labels=False).default_target is None
    assert read(test).default_target is None
    write(labels, "2 2 1\n# x y\nx y\n")
    assert "has 2 labels" in read(train).notes[0]
    write(tmp_path / "given.cls", "3 2 1\n# p q\nq q p\n")
    data = ws.read(train, labels=tmp_path / "given.cls")
    assert (list(data.y), data.notes) == (["q", "q", "p"], ())


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("# x y\ny x y", "yxy"),
        ("#x y\n1 2 2", "xyy"),
        ("# x y\nu v\nu", "xyx"),
        ("# 1 0\n0 1 1", "011"),
        ("0 1 1", "011"),
    ],
)
def test_cls_spellings(tmp_path, body, expected):
    assert "".join(read_cls(write(tmp_path / "a.cls", f"3 2 1\n{body}\n"))) == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("3 2 1\n# x y\n1 0 0", "programs differ"),
        ("3 2 1\n# x y\nx y", "2 labels"),
        ("#numeric\n#t\n1 2", "continuous"),
    ],
)
def test_unclear_cls(tmp_path, text, cause):
    with pytest.raises(ValueError, match=cause):
        read_cls(write(tmp_path / "a.cls", text))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (GEO[:-30], "table_end"),
        (GEO[: GEO.index('"007"')] + "!series_matrix_table_end\n", "supplementary"),
        (GEO.replace("null", "low"), "line 9, column 'GSM2': 'low'"),
        (GCT.replace("5.25", "inf"), "line 5, column 'b'.*infinite"),
        (GCT[:-5], "line 5 has 4 fields"),
        (GCT[: GCT.index("1e5")], "declares 2 features"),
        (GCT.replace("2\t3", "2\t3000000000", 1), "past the limit"),
    ],
)
def test_faults_are_named(tmp_path, refused, text, cause):
    refused(write(tmp_path / "a.txt", text), cause)
