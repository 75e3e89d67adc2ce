"""Read a Parquet table into a `RawTable`."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from widesift._messages import listing
from widesift.io.formats.support import cell_text, library_errors, require
from widesift.io.limits import check_size
from widesift.io.raw_table import RawTable, name_columns
from widesift.io.text.cells import tidy, vote_on_decimal

_KIND = "a Parquet file"


def read_parquet(path: Path, as_text: Callable[[str], bool], decimal: str | None) -> RawTable:
    """Read the table, with a stored pandas index first. Its rows are numbered from 1 as lines."""
    arrow, parquet = require("pyarrow", "pyarrow", path), require("pyarrow.parquet", "pyarrow", path)
    with library_errors(path, _KIND):
        about = parquet.read_metadata(path)
        packed = sum(about.row_group(i).total_byte_size for i in range(about.num_row_groups))
    n, p = about.num_rows, about.num_columns
    if not n or not p:
        raise ValueError(f"{path.name} holds no values; export the table again")
    check_size(path.name, n, p, 8 * n * p + max(8 * n * p, packed))
    with library_errors(path, _KIND), parquet.ParquetFile(path, page_checksum_verification=True) as file:
        table = file.read()
        header, stored = table.column_names, (table.schema.pandas_metadata or {}).get("index_columns", [])
        index = [header.index(name) for name in stored if name in header]
        table = table.select(index + [j for j in range(len(header)) if j not in index])
        table.validate(full=True)
    if nested := [field.name for field in table.schema if arrow.types.is_nested(field.type)]:
        raise ValueError(
            f"{path.name} has lists or records in {listing(nested)}; save one value in each cell"
        )
    header = ["" if name.startswith("__index_level_") else tidy(name) for name in table.column_names]
    names, notes = name_columns(header)
    numbers, texts = np.full((len(table), len(names)), np.nan, order="F"), {}
    numeric = (arrow.types.is_integer, arrow.types.is_floating, arrow.types.is_decimal, arrow.types.is_null)
    with library_errors(path, _KIND):
        for j, column in enumerate(table.columns):
            if j < max(1, len(index)) or as_text(names[j]) or not any(test(column.type) for test in numeric):
                texts[j] = np.array(list(map(cell_text, column.to_pylist())), dtype=object)
            else:
                numbers[:, j] = column.cast(arrow.float64(), safe=False).to_numpy()
    decimal = decimal or vote_on_decimal(cell for cells in texts.values() for cell in cells) or "."
    lines = list(range(1, len(table) + 1))
    return RawTable(path.name, names, numbers, texts, lines, decimal, bool(index) or not header[0], notes)
