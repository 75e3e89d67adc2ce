"""Convert rows of delimited text to numbers and text with pandas' C parser."""

import io
from collections.abc import Sequence

import numpy as np
import pandas as pd

from widesift._types import Floats
from widesift.io.raw_table import Texts
from widesift.io.text.cells import MISSING

# Before 3.1, pandas' default conversion counts leading zeros among its 17 digits.
_LOSES_DIGITS = np.lib.NumpyVersion(pd.__version__) < "3.1.0"


def parse_rows(
    rows: Sequence[str], separator: str, decimal: str, typed: Sequence[int], out: Floats, *, has_tiny: bool
) -> dict[int, Texts]:
    """Fill `out` with the numeric columns and NaN, and return the others, `typed` among them, as text.

    `has_tiny` says that numbers may have many zeros after the decimal mark.
    """
    # An extra first row of floats leaves pandas two types to infer, float and text: no integers that
    # overflow, and no booleans that lose their spelling.
    frame = pd.read_csv(
        io.BytesIO("\n".join([separator.join(["0e0"] * out.shape[1]), *rows, ""]).encode()),
        sep=separator,
        header=None,
        # pandas cannot tell a mark from an equal separator. With no mark, fractions arrive as text.
        decimal="\x02" if decimal == separator else decimal,
        # pandas 3 looks for missing values in what a converter returns, so a leading space hides "NA".
        converters=dict.fromkeys(typed, " ".__add__),
        skipinitialspace=True,
        skip_blank_lines=False,
        keep_default_na=False,
        na_values=MISSING,
        float_precision="round_trip" if has_tiny and _LOSES_DIGITS else None,
        low_memory=False,
    )
    is_number = np.array([dtype.kind == "f" for dtype in frame.dtypes])
    text_columns = np.flatnonzero(~is_number)
    cells = frame.iloc[:, text_columns].to_numpy(dtype=object, copy=True)[1:]
    cells[pd.isna(cells)] = ""
    for i in np.searchsorted(text_columns, typed):
        cells[:, i] = [cell[1:] for cell in cells[:, i]]
    out[:, is_number] = frame.select_dtypes(np.float64).to_numpy()[1:]
    out[:, text_columns] = np.nan
    return {j: cells[:, i] for i, j in enumerate(text_columns.tolist())}
