"""`widesift screen`: rank every feature."""

import math
from pathlib import Path
from typing import Any

import widesift as ws
from widesift.cli.outputs import check_outputs, input_files, write_outputs
from widesift.cli.terminal import explain_compiling, tell
from widesift.io.csv_output import format_table
from widesift.io.grid import listing


def run_screen(
    data: Path, out: Path, *, k: int | str, slices: int, jobs: int | None, force: bool, **reading: Any
) -> None:
    """Run the command."""
    check_outputs([out], input_files(data, reading), force=force)
    dataset = ws.read(data, **reading)
    for note in dataset.notes:
        tell(f"Note: {note}")
    with explain_compiling():
        screen = ws.FeatureScreen(k=k, n_slices=slices, n_jobs=jobs).fit(dataset.table, dataset.y)
    order = screen.ranking_
    names = [dataset.feature_names[j] for j in order]
    kept = screen.get_support()[order].tolist()
    columns = {
        "feature": names,
        "score": screen.scores_[order].tolist(),
        "log10_pvalue": (screen.log_pvalues_[order] / math.log(10)).tolist(),
        "n_levels": screen.n_levels_[order].tolist(),
        "kept": kept,
    }
    if dataset.symbols:
        columns["symbol"] = [dataset.symbols[j] for j in order]
    write_outputs({out: format_table(list(columns), zip(*columns.values(), strict=True), out.name)})
    leaders = listing(dataset.readable(names[:3]))
    tell(f"Wrote {out}: {sum(kept):,} of {len(names):,} features kept, led by {leaders}")
