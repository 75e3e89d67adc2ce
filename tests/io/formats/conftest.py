"""Fixtures for the readers of each format."""

from functools import partial

import pytest

from widesift.io.formats import read_file


@pytest.fixture
def read():
    return partial(read_file, as_text=lambda name: name == "label")


@pytest.fixture
def refused(read, capfd):
    """Checks that a file gets one line that matches, and that no library prints anything."""

    def check(path, match, **options):
        with pytest.raises(ValueError, match=match) as caught:
            read(path, **options)
        assert "\n" not in str(caught.value)
        assert capfd.readouterr() == ("", "")

    return check
