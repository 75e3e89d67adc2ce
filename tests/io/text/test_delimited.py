"""One table, saved in the ways that people and programs save it, reads the same."""

import bz2
import gzip
import io
import lzma
import zipfile

import numpy as np
import pandas as pd
import pytest

import widesift as ws

CLEAN = """id,a,b,colour,class
s1,1.5,1200.25,red,A
s2,2.5,-3,blue,B
s3,0.25,,red,B
s4,7,5.125,blue,A
"""
HEADER, *ROWS = CLEAN.splitlines()
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


def each_line(change):
    return "".join(change(line) + "\n" for line in CLEAN.splitlines())


def zipped(content):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("table.csv", content)
    return packed.getvalue()


@pytest.fixture
def read(tmp_path):
    def read(content, name="table.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return ws.read(tmp_path / name, target="class", **options)

    return read


VARIANTS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",,", ",NA,").replace(",", "  "),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": GERMAN,
    "tabs and decimal commas": GERMAN.replace(";", "\t"),
    "quoted decimal commas": "".join('"' + '","'.join(r.split(";")) + '"\n' for r in GERMAN.splitlines()),
    "thousands points": GERMAN.replace("1200,25", "1.200,25"),
    "thousands spaces": GERMAN.replace("1200,25", "1\xa0200,25"),
    "thousands commas": CLEAN.replace("1200.25", '"1,200.25"'),
    "minus sign": CLEAN.replace("-", "\u2212"),
    "NA": CLEAN.replace(",,", ",NA,"),
    "None": CLEAN.replace(",,", ",None,"),
    "CR": CLEAN.replace("\n", "\r"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "no last line end": CLEAN.rstrip(),
    "BOM": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "zip": zipped(CLEAN),
    "title": "Study of 2021, cohort B\n\n" + CLEAN,
    "padded title": "Study,,,,\n,,,,\n" + CLEAN,
    "long preamble": "# a comment\n" * 100 + CLEAN + "# the end\n",
    "export details": "Exported,2021,by,lab\n" + CLEAN,
    "group names": "who,measures,,other,\n" + CLEAN,
    "sep line": "sep=;\n" + GERMAN,
    "blank rows": CLEAN.replace("s3", "\n  \n,,,,\ns3") + ",,,,\n\n",
    "trailing separators": each_line(lambda line: line + ",,"),
    "trailing separators in rows": HEADER + "\n" + "".join(row + ",\n" for row in ROWS),
    "trailing separator in header": CLEAN.replace("class", "class,"),
    "leading blank column": each_line(lambda line: "," + line),
    "spaces around cells": each_line(lambda line: line.replace(",", " , ")),
    "quoted": each_line(lambda line: '"' + line.replace(",", '","') + '"'),
    "R header one short": CLEAN.removeprefix("id,"),
    "R header with an empty name": '""' + CLEAN.removeprefix("id"),
    "R header and decimal commas": GERMAN.removeprefix("id;"),
    "joined files": CLEAN.replace("s3", HEADER + "\ns3"),
    "totals": CLEAN + "Total,11.25,1202.375,,\n",
    "other case": CLEAN.replace(",red,B", ",red ,B").replace("class", "Class"),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_variant_reads_as_the_clean_table(read, variant):
    data = read(VARIANTS[variant])
    assert data.feature_names == list(data.X.columns) == ["a", "b", "colour"]
    assert data.sample_names == list(data.X.index) == ["s1", "s2", "s3", "s4"]
    assert list(data.y) == ["A", "B", "B", "A"]
    assert list(data.X["colour"]) == ["red", "blue", "red", "blue"]
    np.testing.assert_array_equal(data.X[["a", "b"]].T, [[1.5, 2.5, 0.25, 7], [1200.25, -3, np.nan, 5.125]])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "word", ["Größe", "é", "β", "µ±°", "疯控", "Муда", "Baë Révô-Viçvâdü", "👩\u200d💻 ✅"]
)
def test_text_survives_its_encoding(read, encoding, word):
    assert read(CLEAN.replace("colour", word).encode(encoding)).feature_names[2] == word
    assert list(read(CLEAN.replace("B", word).encode(encoding)).y) == ["A", word, word, "A"]


@pytest.mark.parametrize("word", ["Größe", "é", "µ±°", "Baë Révô-Viçvâdü"])
def test_text_as_western_windows_saves_it(read, word):
    assert read(CLEAN.replace("colour", word).encode("cp1252")).feature_names[2] == word


def test_quoted_cells_hold_separators_quotes_and_line_breaks(read):
    data = read(CLEAN.replace("red", '"a,""b""\n\nc"').replace("blue", '5" disc'))
    assert list(data.X["colour"]) == ['a,"b"\n\nc', '5" disc'] * 2


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (",,\n,,\n", "holds no values"),
        (HEADER, "no rows"),
        (CLEAN[:-12], "line 5 .* has 3 fields, but the header on line 1 has 5"),
        (CLEAN.replace("2.5", "2,5"), "line 3 .* has 6 fields"),
        (CLEAN.replace("s2", '"s2'), "line 3 opens a quotation"),
        ("Title\n\n" + CLEAN.replace("2.5", "low"), "line 5, column 'a': 'low' is not a number"),
        (CLEAN.replace("2.5", "#DIV/0!"), "'#DIV/0!' is not a number"),
        (CLEAN.replace("2.5", "10²"), "is not a number"),
        (CLEAN.replace("1200.25", "(12.5)").replace("-3", "(3)"), r"'\(12.5\)' is not a number"),
        (CLEAN.replace("2.5", "inf"), "line 3, column 'a': the value is infinite"),
        (GERMAN.replace("2,5", "2.5"), "'2.5' does not use the file's decimal mark"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-12], "cannot be unpacked"),  # a time would change the ID
        (bytes(range(256)) * 8, "not text"),
    ],
)
def test_bad_input_names_the_cause(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


def test_other_formats_are_refused_by_name(read):
    with pytest.raises(ValueError, match=r"a MATLAB file.*CSV"):
        read(zipped(CLEAN), name="table.MAT")


@pytest.mark.parametrize(("separator", "mark"), [("\t", ","), (";", "."), (";", ",")])
def test_an_ambiguous_number_needs_the_decimal_mark(read, separator, mark):
    content = f"x{separator}class\n1{mark}250{separator}A\n17{separator}B\n"
    with pytest.raises(ValueError, match="--decimal"):
        read(content)
    assert read(content, decimal=mark).X["x"].iloc[0] == 1.25
    assert read(content, decimal=".,".replace(mark, "")).X["x"].iloc[0] == 1250


@pytest.mark.parametrize("header", ["u,v,class", ",u,v,class"])
@pytest.mark.parametrize("u", [["x", "NA", "x", "x"], ["NA", "0.5", "2", "7"]])
def test_an_r_table_keeps_a_first_row_that_has_no_number(read, header, u):
    data = read(f"{header}\np,{u[0]},y,A\nq,{u[1]},y,B\nr,{u[2]},z,A\ns,{u[3]},y,B\n")
    assert (data.sample_names, data.feature_names) == (list("pqrs"), ["u", "v"])


def test_tiny_numbers_keep_their_digits(read):
    assert read(CLEAN.replace("2.5", "0.0000000000000000001234")).X["a"].iloc[1] == 1.234e-19


@pytest.mark.parametrize("position", [0, 900, 2000])
@pytest.mark.parametrize(
    "style", [{}, {"sep": ";", "decimal": ","}, {"sep": "\t", "na_rep": "NA"}, {"quoting": 1}]
)
@pytest.mark.parametrize("label", ["B", "B,;\tb"])
def test_wide_tables_read_as_written(read, position, style, label):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(6, 2000)).round(4)
    values[rng.random(values.shape) < 0.05] = np.nan
    values[2, [0, -1]] = np.nan
    frame = pd.DataFrame(values).add_prefix("g")
    frame.insert(position, "class", ["A", label] * 3)
    data = read(frame.to_csv(index=False, **style))
    np.testing.assert_array_equal(data.X, values)
    assert list(data.y) == ["A", label] * 3
    assert np.shares_memory(data.X.to_numpy(), data.X.to_numpy()), "the numbers are not one block"


def test_a_stray_word_in_a_wide_table_is_found(read):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(6, 2000)).astype(object)).add_prefix("g")
    frame.loc[4, "g1234"] = "oops"
    with pytest.raises(ValueError, match="line 6, column 'g1234': 'oops'"):
        read(frame.assign(**{"class": list("ABABAB")}).to_csv())
