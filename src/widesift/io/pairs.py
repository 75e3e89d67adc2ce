"""What a table of paired samples tells its model."""

from typing import Any

import pandas as pd

from widesift.matrix.table import PAIRED, SUBJECT_COLUMNS, SUBJECTS


def pair_metadata(column: str, subjects: Any) -> dict[str, Any]:
    return {PAIRED: column, SUBJECTS: pd.factorize(subjects)[0].tolist(), SUBJECT_COLUMNS: [column]}
