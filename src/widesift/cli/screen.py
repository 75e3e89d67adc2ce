"""`widesift screen`: rank every feature.

It stays below `FeatureScreen`, since importing scikit-learn would take as long as all the rest.
"""

import math
from pathlib import Path
from typing import Any

import numpy as np

from widesift._messages import listing
from widesift._runtime.threads import threads
from widesift.cli.outputs import check_outputs, check_table_name, input_files, write_outputs
from widesift.cli.terminal import explain_compiling, tell
from widesift.io.reading import read
from widesift.io.text.csv_output import format_table
from widesift.recipe.ranking import DEFAULT_FDR, rank_features
from widesift.screening.statistics import rank


def run_screen(
    data: tuple[Path, ...],
    out: Path,
    *,
    statistic: str,
    k: int | str,
    fdr: float | None,
    slices: int,
    seed: int,
    jobs: int | None,
    device: str,
    force: bool,
    **reading: Any,
) -> None:
    """Run the command."""
    if fdr is not None and k != "fdr":
        raise ValueError("--fdr sets the rate of -k fdr; add -k fdr, or leave --fdr out")
    check_table_name(out)
    check_outputs([out], input_files(data, reading), force=force)
    with explain_compiling():
        dataset = read(data, one_pass=k != "fdr" and device == "cpu", **reading)
        for note in dataset.notes:
            tell(f"Note: {note}")
        table, rate = dataset.table, fdr or DEFAULT_FDR
        with threads(jobs):
            found = rank_features(
                table.on(device),
                dataset.y,
                statistic=statistic,
                k=k,
                fdr=rate,
                n_slices=slices,
                random_state=seed,
            )
    order = rank(found.scores)
    names = [dataset.feature_names[j] for j in order.tolist()]
    columns: dict[str, Any] = {
        "feature": names,
        "score": found.scores[order].tolist(),
        "log10_pvalue": (found.association.log_pvalues[order] / math.log(10)).tolist(),
        "n_levels": found.association.n_levels[order].tolist(),
        "kept": (np.arange(len(order)) < found.n_selected).tolist(),
    }
    if dataset.symbols:
        columns["symbol"] = [dataset.symbols[j] for j in order]
    write_outputs(
        {out: format_table(list(columns), zip(*columns.values(), strict=True), out.name)}, force=force
    )
    leaders = listing(dataset.readable(names[:3]))
    tell(f"Wrote {out}: {found.n_selected:,} of {len(names):,} features kept, led by {leaders}")
