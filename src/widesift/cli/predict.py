"""`widesift predict`: label new samples with a saved model."""

from collections import Counter
from pathlib import Path
from typing import Any

import widesift as ws
from widesift.cli.fit import MODEL_FILE
from widesift.cli.outputs import check_outputs, input_files, write_outputs
from widesift.cli.terminal import explain_compiling, tell
from widesift.io.csv_output import format_table
from widesift.io.grid import quote


def run_predict(model: Path, data: Path, out: Path, *, force: bool, **reading: Any) -> None:
    """Run the command."""
    path = model / MODEL_FILE if model.is_dir() else model
    fitted = ws.load(path)
    check_outputs([out], [path, *input_files(data, reading)], force=force)
    with explain_compiling():
        dataset = ws.read(data, model=fitted, **reading)
        table = dataset.table if hasattr(fitted, "feature_names_in_") else dataset.X
        labels = [str(label) for label in fitted.predict(table)]
        probabilities = fitted.predict_proba(table).tolist()
    for note in dataset.notes:
        tell(f"Note: {note}")
    header = ["sample", "label", *(f"p_{label}" for label in fitted.classes_)]
    rows = zip(dataset.sample_names, labels, probabilities, strict=True)
    write_outputs({out: format_table(header, ((name, label, *p) for name, label, p in rows), out.name)})
    counts = Counter(labels).most_common()
    shown = ", ".join(f"{count:,} {quote(label)}" for label, count in counts[:6])
    tell(f"Wrote the labels to {out}: {shown}{', ...' if len(counts) > 6 else ''}")
