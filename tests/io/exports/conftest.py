"""Made-up studies, written as the field's tools export them."""

import pytest

from exports import write_sheet


@pytest.fixture(autouse=True)
def _in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_sheet()
