"""What `fit` and `evaluate` both put in summary.json and on the terminal."""

from dataclasses import fields
from typing import Any

import widesift as ws
from widesift._messages import listing
from widesift.cli.terminal import say
from widesift.io.dataset import Dataset
from widesift.report.verdict import BASELINES, Verdict, interval
from widesift.selection.measures import Measures


def summarise(dataset: Dataset, measures: Measures, verdict: Verdict) -> dict[str, Any]:
    return {
        "verdict": verdict.finding,
        "headline": verdict.headline,
        "cautions": verdict.cautions,
        **{field.name: getattr(measures, field.name) for field in fields(Measures)},
        "n_features": len(dataset.feature_names) - len(dataset.covariates),
        "covariates": dataset.covariates,
        "n_groups": None if dataset.groups is None else len(set(dataset.groups)),
        "n_unlabelled": dataset.n_unlabelled,
        "notes": dataset.notes,
        "version": ws.__version__,
    }


def print_data(summary: dict[str, Any]) -> None:
    classes = [name for name, count in zip(summary["classes"], summary["class_counts"], strict=True) if count]
    say(
        f"Data      {summary['n_samples']:,} samples, {summary['n_features']:,} features, "
        f"{len(classes)} classes: {listing(classes, 6)}"
    )


def print_result(measures: Measures, verdict: Verdict, source: str, p_value: float | None = None) -> None:
    say(f"Error     {measures.error:.1%} {source} ({interval(measures.error_interval)})")
    say(f"Baseline  {measures.baseline_error:.1%} by {BASELINES[measures.baseline]}")
    if p_value is not None:
        say(f"p-value   {p_value:.2g} against shuffled labels")
    say(f"Verdict   {verdict.headline}")
    for caution in verdict.cautions:
        say(f"Caution   {caution}")
