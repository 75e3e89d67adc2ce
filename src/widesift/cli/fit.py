"""`widesift fit`: tune, fit and assess a model, and summarise it."""

import json
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

import widesift as ws
from widesift.cli.outputs import check_outputs, write_outputs
from widesift.cli.terminal import explain_compiling, progress_bar, say
from widesift.io.csv_output import format_table
from widesift.io.grid import listing
from widesift.io.reading import Dataset

MODEL_FILE = "model.npz"
RESULT_FILES = (MODEL_FILE, "features.csv", "summary.json")


def run_fit(data: Path, out: Path, *, seed: int, jobs: int | None, force: bool, **reading: Any) -> None:
    """Run the command."""
    check_outputs([out / name for name in RESULT_FILES], [data], force=force)
    fit_and_write(ws.read(data, **reading), out, seed, jobs)
    say(f"Wrote {', '.join(RESULT_FILES)} in {out}")


def fit_and_write(dataset: Dataset, out: Path, seed: int, jobs: int | None) -> list[str]:
    """Write the result files, print the summary and return the selected features."""
    from widesift.matrix import as_table

    for note in dataset.notes:
        say(f"Note: {note}")
    table = as_table(dataset.X)
    with explain_compiling():
        model = ws.SparseLDACV(random_state=seed, n_jobs=jobs).fit(table, dataset.y, groups=dataset.groups)
        with progress_bar("Estimating the error") as advance:
            fresh = ws.SparseLDACV(random_state=seed, n_jobs=jobs)
            assessment = ws.assess(
                fresh, table, dataset.y, groups=dataset.groups, random_state=seed, progress=advance
            )

    selected = list(dict.fromkeys(model.selected_["feature"]))
    classes, counts = np.unique(np.asarray(dataset.y), return_counts=True)
    summary = {
        "n_samples": len(dataset.sample_names),
        "n_features": len(dataset.feature_names),
        "classes": classes.tolist(),
        "class_counts": counts.tolist(),
        "n_selected": len(selected),
        "alpha": float(model.alpha_),
        "gap": float(model.gap_),
        "error": float(assessment.error),
        "error_interval": [float(end) for end in assessment.error_interval],
        "baseline_error": float(assessment.baseline_error),
        "n_groups": None if dataset.groups is None else len(set(dataset.groups)),
        "n_unlabelled": dataset.n_unlabelled,
        "left_out": dataset.left_out,
        "notes": dataset.notes,
        "seed": seed,
        "version": ws.__version__,
    }
    frequency = dict(
        zip(dataset.feature_names, np.asarray(assessment.selection_frequency).tolist(), strict=True)
    )
    columns = ["feature", "level", "weight", "marks", "twins"]
    rows = [
        (
            feature,
            level if isinstance(level, str) else "",
            weight,
            marks,
            frequency[feature],
            " | ".join(twins),
        )
        for feature, level, weight, marks, twins in model.selected_[columns].itertuples(index=False)
    ]
    features = format_table([*columns[:-1], "selection_frequency", "twins"], rows, "features.csv")
    # The model passes through memory so that the three files replace earlier ones together.
    with tempfile.TemporaryDirectory() as scratch:
        ws.save(model, Path(scratch, MODEL_FILE))
        saved = Path(scratch, MODEL_FILE).read_bytes()
    contents = saved, features, (json.dumps(summary, indent=2) + "\n").encode()
    write_outputs({out / name: content for name, content in zip(RESULT_FILES, contents, strict=True)})
    _print_summary(summary, selected)
    return selected


def _print_summary(summary: dict[str, Any], selected: list[str]) -> None:
    low, high = summary["error_interval"]
    say(
        f"Data      {summary['n_samples']:,} samples, {summary['n_features']:,} features, "
        f"{len(summary['classes'])} classes: {listing(summary['classes'], 6)}"
    )
    if selected:
        say(f"Selected  {len(selected):,} of the features, strongest first: {listing(selected)}")
    else:
        say("Selected  no features: none improved on always answering the largest class")
    say(f"Error     {summary['error']:.1%} in nested cross-validation (95% interval {low:.1%} to {high:.1%})")
    say(f"Baseline  {summary['baseline_error']:.1%} by always answering the largest class")
    if selected and high >= summary["baseline_error"]:
        say("The interval reaches the baseline, so these features may be chance findings.")
