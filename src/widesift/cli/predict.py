"""`widesift predict`: label new samples with a saved model."""

from collections import Counter
from pathlib import Path

import widesift as ws
from widesift.cli.fit import MODEL_FILE
from widesift.cli.outputs import check_outputs, write_outputs
from widesift.cli.terminal import explain_compiling, tell
from widesift.io.csv_output import format_table
from widesift.io.grid import quote
from widesift.io.matching import read_for_model


def run_predict(
    model: Path, data: Path, out: Path, *, id_column: str | None, decimal: str | None, force: bool
) -> None:
    """Run the command."""
    path = model / MODEL_FILE if model.is_dir() else model
    fitted = ws.load(path)
    check_outputs([out], [path, data], force=force)
    names = getattr(fitted, "feature_names_in_", None)
    if names is None:
        raise ValueError(f"{path} was fitted without feature names to match; fit it on a DataFrame")
    classes = [str(label) for label in fitted.classes_]
    selected = fitted.get_support(indices=True).tolist()
    dataset = read_for_model(
        data, list(names), selected, fitted.levels_, classes, id_column=id_column, decimal=decimal
    )
    for note in dataset.notes:
        tell(f"Note: {note}")
    with explain_compiling():
        labels = [str(label) for label in fitted.predict(dataset.X)]
        probabilities = fitted.predict_proba(dataset.X).tolist()
    header = ["sample", "label", *(f"p_{label}" for label in classes)]
    rows = zip(dataset.sample_names, labels, probabilities, strict=True)
    write_outputs({out: format_table(header, ((name, label, *p) for name, label, p in rows), out.name)})
    counts = Counter(labels).most_common()
    shown = ", ".join(f"{count:,} {quote(label)}" for label, count in counts[:6])
    tell(f"Wrote the labels to {out}: {shown}{', ...' if len(counts) > 6 else ''}")
