"""Files are replaced whole or not at all, and text stays text."""

import csv

import numpy as np
import pytest

from widesift.io.atomic import atomic_write
from widesift.io.text.csv_output import format_table


def test_a_failed_write_leaves_the_old_file_alone(tmp_path):
    path = tmp_path / "result"
    path.write_bytes(b"old")
    with pytest.raises(KeyboardInterrupt), atomic_write(path) as stream:
        stream.write(b"new")
        raise KeyboardInterrupt
    assert path.read_bytes() == b"old"
    assert list(tmp_path.iterdir()) == [path]


def test_replacing_keeps_permissions_and_links(tmp_path):
    path, link = tmp_path / "result", tmp_path / "link"
    path.write_bytes(b"old")
    path.chmod(0o600)
    link.symlink_to(path)
    with atomic_write(link) as stream:
        stream.write(b"new")
    assert (path.read_bytes(), path.stat().st_mode & 0o777, link.is_symlink()) == (b"new", 0o600, True)


def test_an_error_names_the_file_that_was_asked_for(tmp_path):
    with pytest.raises(FileNotFoundError, match="result"), atomic_write(tmp_path / "absent" / "result"):
        pass


def test_formulas_stay_text_and_numbers_stay_numbers():
    cells = ["=SUM(A1)", "+x", "-x", "@x", "\t=1", "-1", "+", "a,b", -0.5]
    lines = format_table(["=h"] * len(cells), [cells], "out.csv").decode().splitlines()
    assert list(csv.reader(lines)) == [
        ["'=h"] * len(cells),
        ["'=SUM(A1)", "'+x", "'-x", "'@x", "'\t=1", "-1", "+", "a,b", "-0.5"],
    ]


@pytest.mark.parametrize(("name", "separator"), [("a.csv", ","), ("a.TSV", "\t")])
def test_columns_read_back_exactly(name, separator):
    texts = ["a", "b-1", 'say "x"', "c", "two\nlines", "d", "e,\tf", "g", "h", " =1"]
    numbers = np.array([0.1, 1 / 3, np.nan, 1e-300, -np.inf, 2, 2, -5, 1e22, 0])
    content = format_table(["t", "x", "b"], zip(texts, numbers, numbers > 0, strict=True), name).decode()
    t, x, b = zip(*list(csv.reader(content.splitlines(True), delimiter=separator))[1:], strict=True)
    assert list(t) == [*texts[:-1], "' =1"]
    assert x[2] == ""
    np.testing.assert_array_equal([float(cell or "nan") for cell in x], numbers)
    assert list(b) == [str(value) for value in numbers > 0]
