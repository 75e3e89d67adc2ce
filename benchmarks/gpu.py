"""Time a GPU against every core of the same host, from an array in the host's memory."""

import argparse
import os
import time
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from numpy.typing import NDArray

import widesift as ws
from benchmarks import problems
from benchmarks.harness import Cost, add_options, ratio, save_table, scaled

RUNS = 2


def _tuned(X: NDArray[np.float32], y: problems.Labels, **options: object) -> object:
    return ws.SparseLDACV(**options).fit(X, y).get_support()


def _screen(X: NDArray[np.float32], y: problems.Labels, **options: object) -> object:
    return ws.FeatureScreen(**options).fit(X, y).get_support()


def _path(X: NDArray[np.float32], y: problems.Labels, **options: object) -> object:
    return ws.scoring_path(X, y, eps=0.1, **options).rows[-1]


WORK = {"`SparseLDACV.fit`": _tuned, "`FeatureScreen.fit`": _screen, "`scoring_path` to α_max/10": _path}
SHAPES = {
    (10_000, 200_000, 10): list(WORK),
    (2_000, 50_000, 6): ["`SparseLDACV.fit`"],
    (200, 20_000, 4): ["`SparseLDACV.fit`"],
    (50_000, 4_000, 5): ["`SparseLDACV.fit`"],
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the options."""
    add_options(parser, "the number of features", threads=os.cpu_count() or 1)


def run(args: argparse.Namespace) -> None:
    """Print and save the table."""
    import cupy

    card = cupy.cuda.runtime.getDeviceProperties(0)["name"].decode()
    header = "work", "n × p, K", "CPU", "GPU", "CPU / GPU", "GPU, first call", "features", "the same"
    save_table(args, header, _rows(args), f"CuPy {cupy.__version__} on {card}")


def _rows(args: argparse.Namespace) -> Iterator[list[str]]:
    for (n, full, n_classes), names in SHAPES.items():
        p = scaled(full, args)
        X, y = _simulate(n, p, n_classes, args.seed)
        for name in names:
            (_, cpu, expected), (first, gpu, found) = (
                _time(partial(WORK[name], X, y, device=device, n_jobs=args.threads))
                for device in ("cpu", "cuda")
            )
            size = np.count_nonzero(found) if found.dtype == bool else len(found)
            yield [
                name,
                f"{n:,} × {p:,}, {n_classes}",
                cpu.time,
                gpu.time,
                ratio(cpu.seconds, gpu.seconds),
                first.time,
                f"{size:,}",
                "yes" if np.array_equal(found, expected) else "no",
            ]


def _time(call: Callable[[], object]) -> tuple[Cost, Cost, NDArray[np.generic]]:
    """The first call, the best of the later ones, and the result. Results come back to the host."""
    seconds = []
    for _ in range(1 + RUNS):
        start = time.perf_counter()
        result = call()
        seconds.append(time.perf_counter() - start)
    return Cost(seconds[0], 0), Cost(min(seconds[1:]), 0), np.asarray(result)


def _simulate(n: int, p: int, n_classes: int, seed: int) -> tuple[NDArray[np.float32], problems.Labels]:
    """The columns of `problems.simulate` in float32. The GPU draws the noise, which is far quicker."""
    import cupy

    lines, rho = (
        cupy.random.default_rng(seed).standard_normal((p, n), np.float32),
        problems.NEIGHBOUR_CORRELATION,
    )
    lines *= np.float32(np.sqrt(1 - rho**2))
    for j in range(1, p):
        lines[j] += rho * lines[j - 1]
    X, rng = cupy.ascontiguousarray(lines.T).get(), np.random.default_rng(seed)
    y = rng.permutation(np.arange(n) % n_classes)
    problems.add_markers_and_units(X, y, rng)
    return X, y
