"""The error on a cohort that was measured elsewhere, with and without `align`."""

import argparse
import warnings
from collections.abc import Iterator
from itertools import permutations
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import widesift as ws
from benchmarks.glmnet_cv import cv_glmnet
from benchmarks.processes import ROOT

Cohort = tuple[pd.DataFrame, Any]
MAJORITY, N_REFERENCES, FEWEST = 0.85, 10, 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the options."""
    add = parser.add_argument
    add("--data", type=Path, default=ROOT.parent / "shared" / "data", help="holds cohorts/TASK/STUDY.npz")
    add("--out", type=Path, default=ROOT / "benchmarks" / "results")
    add("--no-glmnet", action="store_true", help="leave the peer out")


def run(args: argparse.Namespace) -> None:
    """Train on each cohort of a task, and label each other one: whole, and cut down to mostly one class."""
    whole, skewed = [], []
    for task, (X, y), (new, truth) in _pairs(args.data / "cohorts"):
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            model = ws.SparseLDACV(n_jobs=1).fit(X, y)
        as_it_is = _balanced_error(model.predict(new, check=False), truth)
        aligned = _aligned(model, new, truth, _balanced_error)
        row = {"task": task, "as it is": as_it_is, "aligned": as_it_is if np.isnan(aligned) else aligned}
        peer = {} if args.no_glmnet else {"standardised, glmnet": _glmnet(X, y, new, truth)}
        whole.append(row | peer | {"refused": np.isnan(aligned)})
        for rows in _skewed(truth):
            part, labels = new.iloc[rows], truth[rows]
            known = np.where(np.arange(len(rows)) < N_REFERENCES, labels, None)
            skewed.append(
                {
                    "task": task,
                    "standardised": _standardised(X, y, part, labels),
                    "estimated shares": _aligned(model, part, labels),
                    "stated shares": _aligned(model, part, labels, shares=pd.Series(labels).value_counts()),
                    "ten references": _aligned(model, part, labels, y=known),
                }
            )
    frame = pd.DataFrame(skewed)
    refused = frame["estimated shares"].isna()
    frame = frame.assign(standardised=frame["standardised"].mask(refused), refused=refused)
    for name, table in (("cohorts", pd.DataFrame(whole)), ("skewed", frame)):
        args.out.mkdir(parents=True, exist_ok=True)
        (args.out / f"{name}.md").write_text(text := _markdown(table))
        print(text)


def _pairs(folder: Path) -> Iterator[tuple[str, Cohort, Cohort]]:
    for task in sorted(folder.iterdir()):
        files = [np.load(path) for path in sorted(task.glob("*.npz"))]
        cohorts = [
            (pd.DataFrame(file["X"].astype(float), columns=file["features"]), file["y"]) for file in files
        ]
        for (X, y), (new, truth) in permutations(cohorts, 2):
            common, known = X.columns.intersection(new.columns), np.isin(truth, y)
            yield task.name, (X[common], y), (new.loc[known, common], truth[known])


def _skewed(truth: Any) -> Iterator[Any]:
    """For each class, as many samples as leave it the majority, in random order."""
    rng = np.random.default_rng(0)
    for name in np.unique(truth):
        own, others = (
            rng.permutation(np.flatnonzero(truth == name)),
            rng.permutation(np.flatnonzero(truth != name)),
        )
        size = min(len(own) / MAJORITY, len(others) / (1 - MAJORITY))
        if size >= FEWEST:
            yield rng.permutation(
                np.append(own[: round(size * MAJORITY)], others[: round(size * (1 - MAJORITY))])
            )


def _error(labels: Any, truth: Any) -> float:
    return float(np.mean(labels != truth))


def _balanced_error(labels: Any, truth: Any) -> float:
    return float(pd.Series(labels != truth).groupby(truth).mean().mean())


def _aligned(model: Any, new: pd.DataFrame, truth: Any, error: Any = _error, **given: Any) -> float:
    """The error on the samples whose labels were not given, or NaN if the cohort is refused."""
    try:
        labels = model.align(new, **given).predict(new, check=False)
    except ValueError:
        return np.nan
    scored = pd.isna(given.get("y", np.full(len(truth), None)))
    return error(labels[scored], truth[scored])


def _z_scores(frame: pd.DataFrame) -> pd.DataFrame:
    return ((frame - frame.mean()) / frame.std().where(frame.std() > 0, 1)).fillna(0)


def _standardised(X: pd.DataFrame, y: Any, new: pd.DataFrame, truth: Any) -> float:
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return _error(
            ws.SparseLDACV(n_jobs=1).fit(_z_scores(X), y).predict(_z_scores(new), check=False), truth
        )


def _glmnet(X: pd.DataFrame, y: Any, new: pd.DataFrame, truth: Any) -> float:
    folds = pd.Series(y).groupby(y).cumcount().to_numpy() % 5
    peer = cv_glmnet(_z_scores(X).to_numpy(), y, folds, _z_scores(new).to_numpy())
    return _balanced_error(peer.classes[peer.probabilities.argmax(axis=1)], truth)


def _markdown(rows: pd.DataFrame) -> str:
    tasks = rows.groupby("task")
    table = tasks.mean().drop(columns="refused")
    table.loc["mean"] = table.mean()
    refused = [
        f"{own.sum()} of {len(own)}" for own in (*(own for _, own in tasks["refused"]), rows["refused"])
    ]
    cells = table.map("{:.1%}".format).assign(refused=refused).reset_index()
    lines = [list(cells.columns), ["---"] * cells.shape[1], *cells.to_numpy().tolist()]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)
