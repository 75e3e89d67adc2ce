"""Run a widesift command under a cap on its own memory, and print its seconds, peak bytes and passes.

The peak is of resident pages that no file backs. The parent samples it, so compiled code cannot hide one.
"""

import multiprocessing
import os
import resource
import sys
import time
from contextlib import redirect_stdout, suppress
from typing import Any

import psutil


def work(cap: int, arguments: list[str], passes: Any) -> None:
    """Run the command, and count the passes that it reports."""
    resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))
    from widesift._runtime.progress import reporting
    from widesift.cli import main

    def count(done: int, total: int) -> None:
        with passes.get_lock():
            passes.value += done == 0

    with reporting(count), redirect_stdout(sys.stderr):
        main(arguments)


if __name__ == "__main__":
    cap, *arguments, folder = sys.argv[1:]
    os.chdir(folder)
    context = multiprocessing.get_context("fork")
    passes, start, peak = context.Value("i"), time.perf_counter(), 0
    child = context.Process(target=work, args=(int(cap), arguments, passes))
    child.start()
    watched = psutil.Process(child.pid)
    while child.is_alive():
        with suppress(psutil.Error):
            used = watched.memory_info()
            peak = max(peak, used.rss - used.shared)
        child.join(0.02)
    if child.exitcode:
        sys.exit(1)
    print(time.perf_counter() - start, peak, passes.value)
