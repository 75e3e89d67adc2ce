"""Measure each call that a job yields, and print one line of JSON for them all."""

import ctypes
import gc
import json
import re
import sys
import time
import warnings
from collections.abc import Callable
from importlib import import_module
from pathlib import Path

REPEAT_SECONDS = 1.0
MOST_REPEATS = 200


def _seconds(call: Callable[[], object], prepare: Callable[[], object]) -> float:
    prepare()
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def _peak_bytes() -> int:
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def _reset_peak() -> None:
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)  # freed memory that stays resident would be used again unseen
    Path("/proc/self/clear_refs").write_text("5")


def _measure(call: Callable[[], object], prepare: Callable[[], object] = lambda: None) -> tuple[float, int]:
    _seconds(call, prepare)  # imports, loads kernels and fills any cache that a disk has of its own
    _reset_peak()
    before = _peak_bytes()
    times = [_seconds(call, prepare)]
    memory = _peak_bytes() - before
    while sum(times) < REPEAT_SECONDS and len(times) < MOST_REPEATS:
        times.append(_seconds(call, prepare))
    return min(times), memory


if __name__ == "__main__":
    module, name, arguments, _ = sys.argv[1:]
    warnings.simplefilter("ignore", UserWarning)
    calls = getattr(import_module(module), name)(*json.loads(arguments))
    print(json.dumps({label: _measure(*call) for label, *call in calls}))
