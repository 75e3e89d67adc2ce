"""Sheets are joined by identifier, which also shows the orientation; options choose samples and features."""

import numpy as np
import pandas as pd
import pytest

import widesift as ws

ROWS = "id,g1,g2,MT-1\nS1,1.5,20,7\nS2,2.5,10,9\nS3,0.5,40,8\nS4,4,30,5\n"
COLUMNS = "gene,S1,S2,S3,S4\ng1,1.5,2.5,0.5,4\ng2,20,10,40,30\nMT-1,7,9,8,5\n"
SHEET = "name,kind,age,donor\nS9,B,1,z\nS3,A,17,d2A\nS1,A,50,d1A\nS4,B,61,d2B\nS2,B,33,d1B\n"
VALUES = [[1.5, 20, 7], [2.5, 10, 9], [0.5, 40, 8], [4, 30, 5]]


@pytest.fixture
def read(tmp_path):
    def read(content=COLUMNS, sheet=SHEET, target="kind", **options):
        (tmp_path / "data.csv").write_text(content)
        (tmp_path / "sheet.txt").write_text(sheet or "")
        return ws.read(tmp_path / "data.csv", sheet and tmp_path / "sheet.txt", target, **options)

    return read


def assert_is_the_table(data):
    assert (data.sample_names, data.feature_names) == (["S1", "S2", "S3", "S4"], ["g1", "g2", "MT-1"])
    assert list(data.y) == list("ABAB")
    np.testing.assert_array_equal(data.X, VALUES)


@pytest.mark.parametrize(
    "content",
    [ROWS, COLUMNS, COLUMNS[4:], COLUMNS[5:], COLUMNS.replace(",", ";").replace(".", ",")],
    ids=["rows", "columns", "empty corner", "short header", "decimal commas"],
)
@pytest.mark.parametrize("separator", [",", "\t", " ", "   "])
def test_orientation_and_order_come_from_the_identifiers(read, content, separator):
    data = read(content, SHEET.replace(",", separator))
    assert_is_the_table(data)
    assert list(data.annotations["age"]) == ["50", "33", "17", "61"]


@pytest.mark.parametrize("corner", ["gene", ""])
@pytest.mark.parametrize("place", [1, 4])
def test_a_row_of_labels(read, corner, place):
    lines = (corner + COLUMNS[4:]).splitlines()
    lines.insert(place, "kind,A,B,A,B")
    assert_is_the_table(read("\n".join(lines), None))
    with pytest.raises(ValueError, match="candidates: 'kind'"):
        read("\n".join(lines), None, target="")


def test_numeric_labels_and_categories_in_rows(read):
    data = read("snp,a,b,c,d\nkind,0,1,0,1\nrs1,AA,Aa,aa,AA\nrs2,Aa,Aa,aa,aa\n", None)
    assert (list(data.y), list(data.X["rs1"])) == (list("0101"), ["AA", "Aa", "aa", "AA"])


def test_row_numbers_do_not_join_files_that_have_names(read):
    def numbered(text):
        return "".join(f"{i or 'Idx'},{line}\n" for i, line in enumerate(text.splitlines()))

    assert_is_the_table(read(numbered(ROWS), numbered(SHEET)))
    with pytest.raises(ValueError, match=r"no sample of data\.csv"):
        read(numbered(ROWS), numbered(SHEET.replace("S", "T")))


def test_a_gene_may_share_its_name_with_the_label(read):
    assert_is_the_table(read(sheet=SHEET.replace("kind", "g1"), target="g1"))


def test_a_column_of_the_same_name_wins_among_numbers(read):
    data = read("id,x\n1,0.5\n2,1.5\n3,3\n", "run_id,id,kind\n3,1,A\n1,2,B\n2,3,C\n")
    assert list(data.y) == list("ABC")


def test_two_columns_that_both_name_the_samples_are_refused(read):
    with pytest.raises(ValueError, match="'partner' and 'name' of sheet"):
        read(sheet="partner,name,kind\nS2,S1,A\nS1,S2,B\nS4,S3,A\nS3,S4,B\n")


def test_numeric_identifiers(read):
    data = read("tube,x\n31,0.5\n7,1.5\n12,3\n", "kind,tube\nA,12\nA,31\nB,7\nB,8\n")
    assert (data.sample_names, list(data.y), data.feature_names) == (["31", "7", "12"], list("ABA"), ["x"])


def test_annotation_beside_the_samples_is_left_out_and_named(read):
    extra = ["symbol,Length,what", "TP53,900,a kinase", "EGFR,1200,a receptor", "COX1,70,an oxidase"]
    data = read("".join(f"{a},{b}\n" for a, b in zip(COLUMNS.splitlines(), extra, strict=True)))
    assert_is_the_table(data)
    assert data.left_out == dict.fromkeys(["symbol", "Length", "what"], "annotation")
    assert "'symbol', 'Length', 'what'" in data.notes[0]
    assert data.symbols == ["TP53", "EGFR", "COX1"]


def test_samples_that_the_sheet_lacks_are_counted_and_named(read):
    data = read(sheet=SHEET.replace("S2,B,33,d1B\n", ""))
    assert (data.sample_names, list(data.y), data.n_unlabelled) == (["S1", "S3", "S4"], list("AAB"), 1)
    assert "'S2'" in data.notes[0]


def test_a_square_table_needs_the_option(read):
    square = "id,S1,S2,S3\nS1,0,1,2\nS2,3,4,5\nS3,6,7,9\n"
    with pytest.raises(ValueError, match="--samples-in"):
        read(square)
    assert list(read(square, samples_in="columns").X.iloc[0]) == [0, 3, 6]
    assert list(read(square, samples_in="rows").X.iloc[0]) == [0, 1, 2]


def test_files_with_no_identifiers_go_by_position(tmp_path):
    np.save(tmp_path / "x.npy", np.array(VALUES).T)
    (tmp_path / "y.cls").write_text("4 2 1\n# A B\nA B A B\n")
    (tmp_path / "x.csv").write_text(COLUMNS)
    np.testing.assert_array_equal(ws.read(tmp_path / "x.npy", tmp_path / "y.cls").X, VALUES)
    assert_is_the_table(ws.read(tmp_path / "x.csv", tmp_path / "y.cls"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sheet": SHEET.replace("S2", "S 2")}, r"1 of 4 samples .* \(first: 'S2'; the sheet has 'S 2'\)"),
        ({"sheet": SHEET.replace("S", "s0")}, r"4 of 4 samples .* the sheet has 's01'"),
        ({"sheet": SHEET.replace("S", "T")}, "no sample of data.csv .*'S1'.*'T9'"),
        ({"sheet": SHEET + "S1,B,50,d1A\n"}, "'S1' twice, on lines 4 and 7"),
        ({"sheet": "S1,A\nS2,B\nS3,A\nS4,B\n"}, "add a header"),
        ({"content": COLUMNS.replace("S2", "S1")}, "several columns named 'S1'"),
        ({"content": COLUMNS.replace("10", "low")}, "sample 'S2', column 'g2': 'low' is not a number"),
        ({"target": None}, "label column of sheet.txt.*candidates: 'kind'"),
        ({"target": "type"}, "no column 'type'.*candidates: 'kind'"),
        ({"sheet": None}, "--labels"),
        ({"where": "kind!=QC"}, "no sample has 'QC'.*'A', 'B'"),
        ({"where": "age>99"}, "no sample .* is left"),
        ({"where": "kind"}, "not a condition"),
        ({"groups": "donor"}, "no value repeats.*--group-pattern"),
        ({"groups": "donor", "group_pattern": "(.+)A"}, "finds nothing in 'd1B'"),
        ({"groups": "donor", "group_pattern": "("}, "not a regular expression"),
        ({"drop": "RP*"}, "no column 'RP"),
        ({"only": ["ENSG1"]}, "none of the features.*'ENSG1'.*'g1'"),
    ],
)
def test_mistakes_name_their_cause(read, options, message):
    with pytest.raises(ValueError, match=message):
        read(**options)


@pytest.mark.parametrize(
    ("where", "kept"),
    [("kind=a", "13"), ("age >= 33", "124"), ("donor!=d1A,d2B", "23"), (["age>20", "g2<25"], "12")],
)
def test_filters(read, where, kept):
    data = read(where=where)
    assert data.sample_names == [f"S{i}" for i in kept]
    np.testing.assert_array_equal(data.X, [VALUES[int(i) - 1] for i in kept])


def test_a_pattern_extracts_the_groups(read):
    assert list(read(groups="donor", group_pattern="(.+)[AB]$").groups) == ["d1", "d1", "d2", "d2"]


@pytest.mark.parametrize("content", [ROWS, COLUMNS])
def test_features_are_chosen_by_name_pattern_or_symbol(read, tmp_path, content):
    (tmp_path / "genes.csv").write_text("chr,probe,Gene Symbol\n1,g2,EGFR\n2,g7,MYC\n1,g1,TP53\n")
    (tmp_path / "list.txt").write_text("EGFR\nMT-1\nabsent\n")
    assert read(content, drop="MT-*").feature_names == ["g1", "g2"]
    data = read(content, annotation=tmp_path / "genes.csv", only=tmp_path / "list.txt")
    assert (data.feature_names, data.symbols) == (["g2", "MT-1"], ["EGFR", ""])
    assert "lacks 'absent'" in " ".join(data.notes)
    coded = read(content, categorical="g*").X
    assert (list(coded["g2"]), coded["MT-1"].dtype) == (["20", "10", "40", "30"], np.float64)
    assert isinstance(coded["g1"].dtype, pd.CategoricalDtype)


@pytest.mark.parametrize("n", [6, 60])
@pytest.mark.parametrize("place", [1, 601])
@pytest.mark.parametrize("marks", [",.", ";,"])
def test_rows_of_words_in_a_long_table(read, n, place, marks):
    values = np.random.default_rng(0).integers(0, 999, (600, n)) / 4
    frame = pd.DataFrame(values).add_prefix("S").rename(index="g{}".format).rename_axis("gene")
    frame.insert(0, "length", np.arange(600) + 100)
    lines = frame.to_csv(sep=marks[0], decimal=marks[1]).splitlines()
    y, sex = ["NA", "A", "B"] * (n // 3), ["f"] * 3 + ["m"] * (n - 3)
    lines[place:place] = [marks[0].join(row) for row in (["kind", "", *y], ["sex", "", *sex])]
    data = read("\n".join(lines), None, keep=["NA", "sex"])
    assert (list(data.y), list(data.X["sex"]), data.left_out) == (y, sex, {"length": "annotation"})
    np.testing.assert_array_equal(data.X.drop(columns="sex"), values.T)
    with pytest.raises(ValueError, match="'kind'"):
        read("\n".join(lines), None, "knid")


def test_a_row_of_words_among_many_samples_is_named_unless_it_has_no_label(read):
    rows = "".join(f"s{i},{'AB'[i % 2]},{i}.5,0.25,3\n" for i in range(600))
    with pytest.raises(ValueError, match="line 602, column 'a': 'low' is not a number"):
        read("id,kind,a,b,c\n" + rows + "last,A,low,low,low\n", None)
    data = read("id,kind,a,b,c\n" + rows + "unit,,mg,mg,mg\n", None)
    np.testing.assert_array_equal(data.X, [[i + 0.5, 0.25, 3] for i in range(600)])


@pytest.mark.parametrize("first", [["length", "900", "35", "410"], ["note", "", "", ""]])
def test_a_first_column_that_cannot_name_the_features_does_not(read, first):
    assert_is_the_table(read("".join(f"{a},{b}\n" for a, b in zip(first, COLUMNS.split(), strict=True))))
