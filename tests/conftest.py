"""Fixtures for the whole suite."""

from functools import partial
from pathlib import Path

import pytest

from storage import KINDS
from thresholds import THRESHOLDS

pytest.register_assert_rewrite("oracles")


@pytest.fixture
def shrink(monkeypatch):
    """`shrink(name, ...)` moves those of `THRESHOLDS` for one test."""

    def move(*names):
        for name in names:
            for constant, value in THRESHOLDS[name].items():
                monkeypatch.setattr(f"widesift.{constant}", value)

    return move


@pytest.fixture(autouse=True)
def threads_for_tiny_fits(shrink):
    """Nearly all test data is so small that it would otherwise never meet a second thread."""
    shrink("threads for tiny fits")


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


@pytest.fixture(params=[kind for kind in KINDS if "int8" not in kind])
def store_reals(request, tmp_path):
    """Like `store`, for values that are fractional or missing."""
    return lambda X: KINDS[request.param](X, tmp_path)
