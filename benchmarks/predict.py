"""Time `predict` against scikit-learn's `LinearDiscriminantAnalysis`, on arrays and data frames."""

import argparse
from collections.abc import Iterator

import numpy as np
import pandas as pd
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

import widesift as ws
from benchmarks import problems
from benchmarks.harness import Calls, add_options, measure_calls, ratio, save_table, scaled

TRAINING = 200, 5_000, 4


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the options."""
    add_options(parser, "the number of rows in the large batch")


def run(args: argparse.Namespace) -> None:
    """Print and save the table."""
    save_table(args, ["input", "model", "widesift", "scikit-learn", "peer / widesift"], _rows(args))


def _rows(args: argparse.Namespace) -> Iterator[list[str]]:
    for kind in ("array", "data frame"):
        for n in (1, scaled(100_000, args)):
            costs = measure_calls(predictions, n, kind, args.seed, threads=args.threads)
            (model, ours), (_, theirs) = costs.items()
            shape = f"{n:,} × {TRAINING[1]:,} {kind}"
            yield [shape, model, ours.time, theirs.time, ratio(theirs.seconds, ours.seconds)]


def predictions(n: int, kind: str, seed: int) -> Calls:
    """Fit both classifiers on the kind of input that they will be given."""
    X, y = problems.simulate(*TRAINING, seed)
    rows = np.resize(X, (n, X.shape[1]))
    if kind == "data frame":
        names = [f"g{j}" for j in range(X.shape[1])]
        # A frame that was read from a file is stored by columns.
        X, rows = (pd.DataFrame(np.asfortranarray(part), columns=names, copy=False) for part in (X, rows))
    ours, theirs = ws.SparseLDACV().fit(X, y), LinearDiscriminantAnalysis().fit(X, y)
    yield f"{ours.get_support().sum():,} features", lambda: ours.predict(rows)
    yield "scikit-learn", lambda: theirs.predict(rows)
