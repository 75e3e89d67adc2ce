"""`widesift screen`: rank every feature."""

import math
from pathlib import Path
from typing import Any

import widesift as ws
from widesift.cli.outputs import check_outputs, input_files, write_outputs
from widesift.cli.terminal import explain_compiling, tell
from widesift.io.csv_output import format_columns
from widesift.io.grid import listing


def run_screen(
    data: Path,
    out: Path,
    *,
    statistic: str,
    k: int | str,
    fdr: float | None,
    slices: int,
    seed: int,
    jobs: int | None,
    force: bool,
    **reading: Any,
) -> None:
    """Run the command."""
    if fdr is not None and k != "fdr":
        raise ValueError("--fdr sets the rate of -k fdr; add -k fdr, or leave --fdr out")
    check_outputs([out], input_files(data, reading), force=force)
    dataset = ws.read(data, one_pass=k != "fdr", **reading)
    for note in dataset.notes:
        tell(f"Note: {note}")
    with explain_compiling():
        screen = ws.FeatureScreen(statistic, k=k, n_slices=slices, random_state=seed, n_jobs=jobs)
        screen.set_params(fdr=fdr or screen.fdr).fit(dataset.table, dataset.y)
    order = screen.ranking_
    names = [dataset.feature_names[j] for j in order.tolist()]
    kept = screen.get_support()[order]
    columns = {
        "feature": names,
        "score": screen.scores_[order],
        "log10_pvalue": screen.log_pvalues_[order] / math.log(10),
        "n_levels": screen.n_levels_[order],
        "kept": kept,
    }
    if dataset.symbols:
        columns["symbol"] = [dataset.symbols[j] for j in order]
    write_outputs({out: format_columns(list(columns), list(columns.values()), out.name)})
    leaders = listing(dataset.readable(names[:3]))
    tell(f"Wrote {out}: {kept.sum():,} of {len(names):,} features kept, led by {leaders}")
