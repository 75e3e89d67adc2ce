"""Time `widesift --help`, a whole `widesift fit` on srbct, and the compilation of a very first run."""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import harness, inputs
from benchmarks.harness import WIDESIFT, Cost, measure_command
from benchmarks.problems import PROBLEMS

EXPLANATION = "Compiling"
RUNS = 3


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the options."""
    harness.add_options(parser, "the number of srbct's features, up to all of them", data=True)


def run(args: argparse.Namespace) -> None:
    """Print and save the table."""
    harness.real_set("srbct", args)
    X, y = PROBLEMS["srbct"].load(args.data, args.seed)
    with TemporaryDirectory() as name:
        inputs.write_csv(Path(name, "srbct.csv"), X[:, : harness.scaled(X.shape[1], args)], y)
        harness.save_table(args, ["command", "time", "peak memory"], _rows(Path(name), args))


def _rows(folder: Path, args: argparse.Namespace) -> Iterator[list[str]]:
    def fit(*, first: bool) -> Cost:
        options = f"fit srbct.csv --target class --out results --force --seed {args.seed}"
        command = ["env", f"NUMBA_CACHE_DIR={folder / 'cache'}", *WIDESIFT, *options.split()]
        cost = measure_command(command, folder, args.threads, runs=1 if first else RUNS)
        if first != (EXPLANATION in (folder / "log").read_text()):
            sys.exit("The first run did not say why it waits." if first else "A later run compiled again.")
        return cost

    usage = measure_command([*WIDESIFT, "--help"], folder, args.threads, RUNS)
    yield ["`widesift --help`", usage.time, usage.megabytes]
    first, later = fit(first=True), fit(first=False)
    yield ["`widesift fit` on srbct as CSV", later.time, later.megabytes]
    yield ["the same on a very first run, which says why it waits", first.time, first.megabytes]
    yield ["compilation: the difference", f"{first.seconds - later.seconds:.3g} s", ""]
