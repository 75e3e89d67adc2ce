"""Fit and screen files that are larger than the memory allowed, alone and with Dask workers (Linux)."""

import argparse
import json
import os
import sys
from collections.abc import Iterator
from functools import partial
from importlib.metadata import version
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from benchmarks.harness import Calls, Cost, add_options, measure_calls, ratio, save_table, scaled
from benchmarks.large_files import write_bed, write_dense, write_h5ad
from benchmarks.processes import Adapter, AdapterError

CAP = 2 * 10**9
PARTS = ("fit-bed", "fit-h5ad", "screen", "dask")
WRITERS = {
    "bed": write_bed,
    "h5ad": write_h5ad,
    "chunked h5ad": partial(write_h5ad, chunked=True),
    "npy": write_dense,
    "zarr": write_dense,
}
TARGETS = {"bed": "phenotype", "h5ad": "type", "npy": "class", "zarr": "class"}
FITTED = {"bed": (20_000, 1_000_000), "h5ad": (1_000_000, 20_000)}
SCREENED = {
    "npy": (4000, 100_000),
    "bed": (20_000, 100_000),
    "h5ad": (200_000, 20_000),
    "chunked h5ad": (200_000, 20_000),
    "zarr": (4000, 250_000),
}
# Small enough that every screened file stays on disk, and large enough for blocks of the full size.
SCREEN_BUDGET = 1_300_000_000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the options."""
    add_options(parser, "the longer side of each file", threads=2)
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep the files here, and use them again")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS, help="what to run (default: all)")


def run(args: argparse.Namespace) -> None:
    """Print and save the table."""
    header = "task", "file", "time", "peak private memory", "passes", "result"
    peers = (f"{name} {version(name)}" for name in ("anndata", "zarr", "dask"))
    with TemporaryDirectory() as scratch:
        folder = (args.keep or Path(scratch)).resolve()
        folder.mkdir(parents=True, exist_ok=True)
        save_table(args, header, _rows(folder, args), *peers)


def _rows(folder: Path, args: argparse.Namespace) -> Iterator[list[str]]:
    for kind, shape in FITTED.items():
        if f"fit-{kind}" in args.parts:
            path, shown, markers = _file(folder, kind, shape, args)
            yield ["`widesift fit`", shown, *_fit(path, markers, args)]
    budget = round(SCREEN_BUDGET * args.scale)
    for kind, shape in SCREENED.items() if "screen" in args.parts else ():
        path, shown, _ = _file(folder, kind, shape, args)
        one, many = (measure_calls(screening, path, budget, threads=count) for count in (1, args.threads))
        for state in ("from disk", "cached"):
            read, screen = f"read, {state}", f"screen, {state}"
            alone, together = (ratio(costs[screen].seconds, costs[read].seconds) for costs in (one, many))
            against = (
                f"{alone} reading and decoding ({one[read].time}); {together} with {args.threads} threads"
            )
            yield [f"screen {state}, one thread", shown, one[screen].time, "", "", against]
    if "dask" in args.parts:
        path, shown, _ = _file(folder, "zarr", SCREENED["zarr"], args)
        for trims, task in ((True, "screen, two Dask workers"), (False, "the same, without trimming")):
            one, two = (measure_calls(on_cluster, path, n, trims, threads=2)["screen"] for n in (1, 2))
            against = f"{ratio(one.seconds, two.seconds)} the speed of one worker ({one.time})"
            yield [task, shown, two.time, "", "", against]


def _file(
    folder: Path, kind: str, shape: tuple[int, int], args: argparse.Namespace
) -> tuple[Path, str, list[str]]:
    """Return a file, its description and its markers. The list of markers is written last, as a seal."""
    n, p = (scaled(size, args) if size == max(shape) else size for size in shape)
    path = folder / f"{kind}-{n}x{p}-{args.seed}.{kind.split()[-1]}"
    seal = path.with_suffix(".json")
    if not seal.exists():
        seal.write_text(json.dumps(WRITERS[kind](path, n, p, args.seed)))
    size = sum(file.stat().st_size for file in (path, *path.rglob("*")) if file.is_file())
    return path, f"{kind}, {n:,} × {p:,} ({size / 1e9:.2g} GB)", json.loads(seal.read_text())


def _fit(path: Path, markers: list[str], args: argparse.Namespace) -> list[str]:
    out = path.with_name(f"{path.stem}-results")
    out.mkdir(exist_ok=True)
    fit = "fit", str(path), "--target", TARGETS[path.suffix[1:]], "--out", ".", "--force"
    with Adapter(
        [sys.executable, "-m", "benchmarks.adapters.capped", str(CAP), *fit], out, args.threads
    ) as capped:
        try:
            seconds, peak, passes = capped.answer().split()
        except AdapterError as error:
            return ["", "", "", f"failed: {error}"]
    cost, summary = Cost(float(seconds), float(peak)), json.loads((out / "summary.json").read_text())
    found = f"{len(set(markers) & set(summary['selected']))} of {len(markers)} markers"
    result = f"{found} among {summary['n_selected']} selected; error {summary['error']:.1%}"
    return [cost.time, cost.megabytes, passes, result]


def _read(path: Path, **options: Any) -> Any:
    import widesift as ws

    sheet = path.with_suffix(".csv")
    return ws.read(path, sheet if sheet.exists() else None, TARGETS[path.suffix[1:]], **options)


def _screen(path: Path, **options: Any) -> None:
    import widesift as ws

    data = _read(path, one_pass=True, **options)
    ws.FeatureScreen().fit(data.table, data.y)


def _decode(path: Path) -> None:
    """Read the names and every value, with the format's own library where it has one."""
    import anndata
    import zarr

    if path.suffix == ".npy":
        np.load(path)
    elif path.suffix == ".h5ad":
        anndata.read_h5ad(path)
    elif path.suffix == ".zarr":
        X = zarr.open_array(path, mode="r")
        for start in range(0, X.shape[1], 2000):
            X[:, start : start + 2000]
    else:
        X = _read(path).X.matrix
        for span in X.blocks():
            X.take(span).values()


def _evict(path: Path) -> None:
    """Drop a file from the operating system's cache, where one that is past memory cannot be."""
    for file in filter(Path.is_file, (path, *path.rglob("*"))):
        with file.open("rb") as stream:
            os.fsync(stream)
            os.posix_fadvise(stream.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def screening(path: str, budget: int) -> Calls:
    """Read and decode a file, and then screen it from disk."""
    file = Path(path)
    yield "read, cached", lambda: _decode(file)
    yield "screen, cached", lambda: _screen(file, memory=budget)
    yield "read, from disk", lambda: _decode(file), lambda: _evict(file)
    yield "screen, from disk", lambda: _screen(file, memory=budget), lambda: _evict(file)


def on_cluster(path: str, n_workers: int, trims: bool) -> Calls:
    """Screen a file with that many worker processes. Each is held to one core, Zarr's threads too."""
    import dask
    import psutil
    from distributed import Client

    if not trims:
        dask.config.set({"distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None})
    local = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "scheduler_kwargs": {"dashboard": False},
    }
    with Client(n_workers=n_workers, threads_per_worker=1, **local) as client:
        for core, worker in zip(cycle(sorted(os.sched_getaffinity(0))), client.run(os.getpid).values()):
            for thread in psutil.Process(worker).threads():
                os.sched_setaffinity(thread.id, {core})
        yield "screen", lambda: _screen(Path(path), distribute=True)
