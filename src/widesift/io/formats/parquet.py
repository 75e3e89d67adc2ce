"""Read a Parquet file, or a folder of partitions, into a `RawTable`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from widesift._messages import listing
from widesift.io.formats.frames import typed_table
from widesift.io.formats.support import cell_text, library_errors, require
from widesift.io.limits import check_size
from widesift.io.raw_table import RawTable

_KIND = "a Parquet file"


def read_parquet(path: Path, as_text: Callable[[str], bool], decimal: str | None) -> RawTable:
    """Read the table, with a stored pandas index first."""
    arrow = require("pyarrow", "pyarrow", path)
    table = _read_partitions(path, arrow) if path.is_dir() else _read_whole(path)
    with library_errors(path, _KIND):
        table.validate(full=True)
        table, n_index = _index_first(table, arrow, is_in_order=not path.is_dir())
    if nested := [field.name for field in table.schema if arrow.types.is_nested(field.type)]:
        raise ValueError(
            f"{path.name} has lists or records in {listing(nested)}; save one value in each cell"
        )
    header = ["" if name.startswith("__index_level_") else name for name in table.column_names]
    numeric = (arrow.types.is_integer, arrow.types.is_floating, arrow.types.is_decimal, arrow.types.is_null)
    columns, numbers = table.columns, np.empty(table.shape, order="F")
    is_number = np.array([any(test(column.type) for test in numeric) for column in columns])
    with library_errors(path, _KIND):
        for j in np.flatnonzero(is_number).tolist():
            numbers[:, j] = columns[j].cast(arrow.float64(), safe=False).to_numpy()
        return typed_table(
            path.name,
            header,
            numbers,
            is_number,
            lambda j: columns[j].to_pylist(),
            n_index=n_index,
            as_text=as_text,
            decimal=decimal,
        )


def _check_size(path: Path, parts: list[Any]) -> None:
    """Judge the table by the metadata of its files."""
    packed = sum(part.row_group(i).total_byte_size for part in parts for i in range(part.num_row_groups))
    n, p = sum(part.num_rows for part in parts), max((part.num_columns for part in parts), default=0)
    if not n or not p:
        raise ValueError(f"{path.name} holds no values; export the table again")
    check_size(path.name, n, p, 8 * n * p + max(8 * n * p, packed))


def _read_whole(path: Path) -> Any:
    parquet = require("pyarrow.parquet", "pyarrow", path)
    with library_errors(path, _KIND):
        about = parquet.read_metadata(path)
    _check_size(path, [about])
    with library_errors(path, _KIND), parquet.ParquetFile(path, page_checksum_verification=True) as file:
        return file.read()


def _read_partitions(path: Path, arrow: Any) -> Any:
    """Read a folder whose subfolders may each stand for one value of a column, as `site=007` does."""
    datasets = require("pyarrow.dataset", "pyarrow", path)
    keys = dict.fromkeys(f.name.partition("=")[0] for f in sorted(path.rglob("*=*")) if f.is_dir())
    with library_errors(path, _KIND):
        by_folder = arrow.schema([(key, arrow.string()) for key in keys])
        options = {"format": "parquet", "partitioning": datasets.partitioning(by_folder, flavor="hive")}
        parts = list(datasets.dataset(path, **options).get_fragments())
        about = [part.metadata for part in parts]
    _check_size(path, about)
    with library_errors(path, _KIND):
        # By default the first file's columns are taken for all.
        schemas = [*(part.physical_schema for part in parts), by_folder]
        schema = arrow.unify_schemas(schemas, promote_options="permissive")
        return datasets.dataset(path, schema=schema, **options).to_table()


def _index_first(table: Any, arrow: Any, *, is_in_order: bool) -> tuple[Any, int]:
    """Return the table with pandas' index in front, and the number of the index's columns."""
    header, stored = table.column_names, (table.schema.pandas_metadata or {}).get("index_columns", [])
    if is_in_order and len(stored) == 1 and isinstance(span := stored[0], dict):
        # Evenly spaced numbers are stored as their range alone.
        rows = range(span["start"], span["stop"], span["step"])
        if len(rows) == len(table) and (span["name"] is not None or rows != range(len(table))):
            return table.add_column(0, cell_text(span["name"]), arrow.array(rows)), 1
    index = [header.index(name) for name in stored if name in header]
    return table.select(index + [j for j in range(len(header)) if j not in index]), len(index)
