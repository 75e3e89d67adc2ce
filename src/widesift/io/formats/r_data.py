"""Read a matrix or a data frame that R saved with saveRDS or save. No R code is run."""

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from widesift._messages import listing, quote
from widesift.io.formats.frames import read_frame
from widesift.io.formats.matrix_file import MatrixFile
from widesift.io.formats.support import checked_matrix, library_errors, require, text_column
from widesift.io.raw_table import RawTable
from widesift.io.text.lines import read_bytes

_KIND = "an R data file"


def read_r(
    path: Path, layer: str | None, as_text: Callable[[str], bool], decimal: str | None
) -> RawTable | MatrixFile:
    """Read the file's only matrix or data frame, or the one that `layer` names."""
    rdata, content = require("rdata", "rdata", path), read_bytes(path)
    makers = rdata.conversion.DEFAULT_CLASS_MAP

    def make_frame(columns: Any, attributes: Mapping[str, Any]) -> Any:
        if len(columns) < len(attributes["names"]):  # the library has kept one column of each name
            raise ValueError("a data frame repeats a column's name; apply make.unique to its names")
        frame = makers["data.frame"](columns, attributes)
        return frame.reset_index(drop=True) if isinstance(frame.index, pd.RangeIndex) else frame

    with library_errors(path, _KIND):
        parsed = rdata.parser.parse_data(content, extension=path.suffix.lower())
        _skip_functions(parsed.object, rdata.parser.RObjectType)
        saved = rdata.conversion.convert(
            parsed, {**makers, "data.frame": make_frame}, default_encoding=parsed.extra.encoding or "utf-8"
        )
    found = dict(_tables(saved, ""))
    if not found:
        objects = saved.values() if isinstance(saved, dict) else [saved]
        classes = [name for each in objects for name in _classes(each)]
        only = f", only {listing(classes)}" if classes else ""
        raise ValueError(
            f"{path.name} holds no numeric matrix or data frame{only}; in R, take the values out with "
            "assay(x), exprs(x) or GetAssayData(x), save them with saveRDS, and the labels with write.csv"
        )
    if layer in (None, "X") and len(found) == 1:
        (layer,) = found
    if layer not in found:
        problem = "holds several tables" if layer is None else f"has no table {quote(layer)}"
        raise ValueError(f"{path.name} {problem}; give --layer one of {listing(found, 10)}")
    return _read_table(found[layer], path, as_text, decimal)


def _skip_functions(node: Any, types: Any) -> None:
    """Blank the functions of a saved workspace, some of which the library fails to convert."""
    while node.info.type == types.LIST:
        item, node = node.value
        if item.info.type == types.CLO:
            item.info.type = types.NILVALUE


def _tables(value: Any, name: str) -> Iterator[tuple[str, Any]]:
    """Yield the matrices and data frames, within named lists too, by their names in R."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _tables(item, f"{name}${key}" if name else str(key))
    elif getattr(value, "ndim", 0) == 2 or "dgCMatrix" in _classes(value):
        yield name or "X", value


def _classes(value: Any) -> list[str]:
    return list(getattr(value, "class", ()))


def _read_table(
    table: Any, path: Path, as_text: Callable[[str], bool], decimal: str | None
) -> RawTable | MatrixFile:
    if isinstance(table, pd.DataFrame):
        return read_frame(table, path.name, as_text, decimal)
    if isinstance(table, np.ndarray):  # it has no dimnames
        values = np.ma.filled(table.astype(float), np.nan) if np.ma.is_masked(table) else np.asarray(table)
        return MatrixFile(path.name, checked_matrix(values, path), None, None, oriented=False)
    if hasattr(table, "to_pandas"):
        return read_frame(table.to_pandas().rename_axis(None), path.name, as_text, decimal)
    with library_errors(path, _KIND):
        values = sparse.csc_array((table.x, table.i, table.p), shape=tuple(table.Dim))
        names = table.Dimnames.values() if isinstance(table.Dimnames, dict) else table.Dimnames
        rows, columns = (None if each is None else text_column(each).tolist() for each in names)
    return MatrixFile(path.name, checked_matrix(values, path), rows, columns, oriented=False)
