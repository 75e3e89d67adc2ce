"""Files are replaced whole or not at all, and text stays text."""

import csv

import pytest

from widesift.io.atomic import atomic_write
from widesift.io.csv_output import format_table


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
    lines = format_table(["=h"], [cells], "out.csv").decode().splitlines()
    assert list(csv.reader(lines)) == [
        ["'=h"],
        ["'=SUM(A1)", "'+x", "'-x", "'@x", "'\t=1", "-1", "+", "a,b", "-0.5"],
    ]
