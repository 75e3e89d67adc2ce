"""Workbooks and Parquet."""

import datetime
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

ROWS = [
    ["id", "label", "g1", "g2"],
    ["007", "NA", 1.234, 5],
    ["1e5", 2, 2.125, None],
    ["s 3", "a, b", -1e-12, 7],
]
NUMBERS = [[1.234, 5], [2.125, np.nan], [-1e-12, 7]]


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name == "hidden" else "visible"
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def check(raw):
    assert raw.names == ROWS[0]
    assert raw.texts[0].tolist() == ["007", "1e5", "s 3"]
    assert raw.texts[1].tolist() == ["NA", "2", "a, b"]
    assert_array_equal(raw.numbers[:, 2:], NUMBERS)


@pytest.mark.parametrize("decimal", [None, ".", ","])
def test_workbook_cells_keep_their_values(tmp_path, read, decimal):
    check(read(workbook(tmp_path / "a.xlsx", Data=ROWS), decimal=decimal))


def test_titles_and_blank_rows_and_columns(tmp_path, read):
    rows = [[], ["Study 4"], [], *([None, *row] for row in ROWS[:2]), [], *([None, *row] for row in ROWS[2:])]
    raw = read(workbook(tmp_path / "a.xlsx", Data=rows))
    check(raw)
    assert raw.lines == [5, 7, 8]


def test_the_data_sheet_is_chosen_and_named(tmp_path, read, refused):
    path = workbook(tmp_path / "a.xlsx", About=[["key", "value"], ["by", "lab"]], hidden=ROWS * 5, Data=ROWS)
    check(raw := read(path))
    assert "'Data'" in raw.notes[0]
    assert read(path, worksheet="about").names == ["key", "value"]
    refused(path, "its sheets are 'About'", worksheet="Dta")


def test_gene_names_turned_into_dates_are_noted(tmp_path, read):
    genes = ["TP53", datetime.date(2020, 9, 2), "EGFR", "MYC"]
    raw = read(workbook(tmp_path / "a.xlsx", Data=[["gene", "s1", "s2"], *([g, 1, 2] for g in genes)]))
    assert "2020-09-02" in raw.notes[0]
    visits = [["id", "day"], *([f"s{i}", datetime.date(2020, 9, i)] for i in range(1, 5))]
    assert not read(workbook(tmp_path / "b.xlsx", Data=visits)).notes


def test_a_far_cell_is_refused_before_the_sheet_is_allocated(tmp_path, read, refused):
    book = openpyxl.load_workbook(workbook(tmp_path / "a.xlsx", Data=ROWS))
    book.active["XFD1048576"].number_format = "0.00"
    book.save(tmp_path / "a.xlsx")
    check(read(tmp_path / "a.xlsx"))
    book.active["XFD1048576"] = 1
    book.save(tmp_path / "a.xlsx")
    refused(tmp_path / "a.xlsx", "memory")


def test_failed_formulas_are_not_taken_for_empty_cells(tmp_path, read, refused):
    raw = read(workbook(tmp_path / "a.xlsx", About=[["x"]], Data=[*ROWS, ["s4", "a", 1, "#DIV/0!"]]))
    assert raw.texts[3][-1] == "#DIV/0!"
    refused(workbook(tmp_path / "a.xlsx", Data=[*ROWS, ["s4", "a", "=C2*2", 1]]), "cell C5 holds a formula")


def test_open_document(tmp_path, read):
    def cell(value):
        if isinstance(value, str):
            return f'<table:table-cell office:value-type="string"><text:p>{value}</text:p></table:table-cell>'
        typed = "" if value is None else f' office:value-type="float" office:value="{value}"'
        return f"<table:table-cell{typed}/>"

    rows = "".join(f"<table:table-row>{''.join(map(cell, row))}</table:table-row>" for row in ROWS)
    with zipfile.ZipFile(tmp_path / "a.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr("content.xml", f'<table:table table:name="Data">{rows}</table:table>')
    check(read(tmp_path / "a.ods"))


def test_text_under_the_name_xls(tmp_path, read):
    pd.DataFrame(ROWS[1:], columns=ROWS[0]).to_csv(tmp_path / "a.xls", sep="\t", index=False)
    check(read(tmp_path / "a.xls"))


@pytest.mark.parametrize("indexed", [False, True])
def test_parquet(tmp_path, read, indexed):
    frame = pd.DataFrame(ROWS[1:], columns=ROWS[0]).astype({"label": str, "g2": "Int64"})
    frame = frame.astype({"label": "category"})
    (frame.set_index("id") if indexed else frame).to_parquet(tmp_path / "a.parquet")
    check(raw := read(tmp_path / "a.parquet"))
    assert raw.has_row_names == indexed


def test_parquet_with_lists_is_refused(tmp_path, refused):
    pd.DataFrame({"id": ["a"], "g": [[1, 2]]}).to_parquet(tmp_path / "a.parquet")
    refused(tmp_path / "a.parquet", "lists or records in 'g'")


def test_cut_files(tmp_path, refused):
    pd.DataFrame(NUMBERS, columns=["a", "b"]).to_parquet(tmp_path / "a.parquet")
    for path in (tmp_path / "a.parquet", workbook(tmp_path / "a.xlsx", Data=ROWS)):
        path.write_bytes(path.read_bytes()[:-200])
        refused(path, "damaged")
