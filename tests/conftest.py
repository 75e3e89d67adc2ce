"""Fixtures for the whole suite."""

from functools import partial
from pathlib import Path

import pytest

from storage import KINDS

pytest.register_assert_rewrite("oracles")


@pytest.fixture(scope="session")
def shared():
    """The folder of real data and reference numbers beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not (folder / "data").is_dir():
        pytest.skip("the real data sets are not in ../shared")
    return folder


@pytest.fixture(params=KINDS)
def store(request, tmp_path):
    """Runs a test once per storage kind: `store(X)` holds X, of small whole numbers, in that kind."""
    return partial(KINDS[request.param], folder=tmp_path)
