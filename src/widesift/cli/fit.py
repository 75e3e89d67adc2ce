"""`widesift fit`: tune, fit and assess a model, and summarise it."""

import json
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

import widesift as ws
from widesift.cli.outputs import check_outputs, input_files, write_outputs
from widesift.cli.terminal import explain_compiling, progress_bar, say
from widesift.io.assay import COUNTED_ALLELE
from widesift.io.csv_output import format_table
from widesift.io.dataset import Dataset
from widesift.io.grid import listing

MODEL_FILE = "model.npz"
RESULT_FILES = (MODEL_FILE, "features.csv", "summary.json")
_NORMALIZED = {"none": "used as they are", "log": "logged", "library": "divided by library size, then logged"}


def run_fit(
    data: Path, out: Path, *, seed: int, jobs: int | None, normalize: str, force: bool, **reading: Any
) -> None:
    """Run the command."""
    check_outputs([out / name for name in RESULT_FILES], input_files(data, reading), force=force)
    fit_and_write(ws.read(data, **reading), out, seed, jobs, normalize)
    say(f"Wrote {', '.join(RESULT_FILES)} in {out}")


def fit_and_write(dataset: Dataset, out: Path, seed: int, jobs: int | None, normalize: str) -> list[str]:
    """Write the result files, print the summary and return the selected features."""
    if COUNTED_ALLELE in dataset.metadata:
        # Either allele may be the counted one, and only plain counts can be turned from one to the other.
        if normalize not in ("auto", "none"):
            raise ValueError("genotypes are used as they are; leave --normalize out")
        normalize = "none"
    for note in dataset.notes:
        say(f"Note: {note}")
    table = dataset.table
    settings: dict[str, Any] = {"normalize": normalize, "random_state": seed, "n_jobs": jobs}
    with explain_compiling():
        model = ws.SparseLDACV(**settings).fit(table, dataset.y, groups=dataset.groups)
        with progress_bar("Estimating the error") as advance:
            fresh = ws.SparseLDACV(**settings)
            assessment = ws.assess(
                fresh, table, dataset.y, groups=dataset.groups, random_state=seed, progress=advance
            )
    model.metadata_.update(dataset.metadata)

    selected = list(dict.fromkeys(model.selected_["feature"]))
    classes, counts = np.unique(np.asarray(dataset.y), return_counts=True)
    summary = {
        "n_samples": len(dataset.sample_names),
        "n_features": len(dataset.feature_names),
        "classes": classes.tolist(),
        "class_counts": counts.tolist(),
        "n_selected": len(selected),
        "selected": selected,
        "selected_symbols": dataset.readable(selected) if dataset.symbols else None,
        "normalize": model.normalize_,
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
    rows: list[tuple[Any, ...]] = [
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
    header = [*columns[:-1], "selection_frequency", "twins"]
    if dataset.symbols:
        symbol = dict(zip(dataset.feature_names, dataset.symbols, strict=True))
        header.insert(1, "symbol")
        rows = [(name, symbol[name], *rest) for name, *rest in rows]
    features = format_table(header, rows, "features.csv")
    # The model passes through memory so that the three files replace earlier ones together.
    with tempfile.TemporaryDirectory() as scratch:
        ws.save(model, Path(scratch, MODEL_FILE))
        saved = Path(scratch, MODEL_FILE).read_bytes()
    contents = saved, features, (json.dumps(summary, indent=2) + "\n").encode()
    write_outputs({out / name: content for name, content in zip(RESULT_FILES, contents, strict=True)})
    _print_summary(summary, dataset.readable(selected), is_chosen=normalize == "auto")
    return selected


def _print_summary(summary: dict[str, Any], selected: list[str], *, is_chosen: bool) -> None:
    low, high = summary["error_interval"]
    say(
        f"Data      {summary['n_samples']:,} samples, {summary['n_features']:,} features, "
        f"{len(summary['classes'])} classes: {listing(summary['classes'], 6)}"
    )
    say(f"Values    {_NORMALIZED[summary['normalize']]}{' (--normalize overrides this choice)' * is_chosen}")
    if selected:
        say(f"Selected  {len(selected):,} of the features, strongest first: {listing(selected)}")
    else:
        say("Selected  no features: none improved on always answering the largest class")
    say(f"Error     {summary['error']:.1%} in nested cross-validation (95% interval {low:.1%} to {high:.1%})")
    say(f"Baseline  {summary['baseline_error']:.1%} by always answering the largest class")
    if selected and high >= summary["baseline_error"]:
        say("The interval reaches the baseline, so these features may be chance findings.")
