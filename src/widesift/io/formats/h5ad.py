"""Read one matrix of an AnnData file or Zarr store, with `obs` and `var` as annotation."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from widesift._types import Array
from widesift.io.formats.matrix_file import MatrixFile
from widesift.io.formats.on_disk import OnDisk, stays_on_disk
from widesift.io.formats.stores import (
    back,
    check_chunks,
    is_group,
    matrix_shape,
    open_store,
    store_kind,
    stored_bytes,
)
from widesift.io.formats.support import (
    check_real,
    checked_matrix,
    damaged,
    library_errors,
    require,
    text_column,
    text_list,
)
from widesift.io.limits import check_size
from widesift.io.raw_table import listing, quote

# As text, each distinct number takes about 70 bytes. A column of `obs` with more than these stays numeric.
MOST_SPELT = 50_000


def read_h5ad(path: Path, layer: str | None, *, distribute: bool) -> MatrixFile:
    """Read `X`, `.raw` or a layer, and leave the others on disk. A Zarr store may also be one bare array."""
    layer, kind = layer or "X", store_kind(path)
    if not path.is_dir():
        require("anndata", "anndata", path)
    with open_store(path) as root:
        with library_errors(path, kind):
            places = _places(root) if is_group(root) else {"X": ""}
            # Files from before anndata 0.8 do not describe their parts, so they can only be read whole.
            is_old = is_group(root) and "encoding-type" not in root.attrs
        if not places:
            raise damaged(path, kind, "it holds no matrix")
        if layer not in places:
            raise ValueError(
                f"{path.name} has no matrix {quote(layer)}; give --layer one of {listing(places, 10)}"
            )
        place = places[layer]
        frames = ["obs", "raw/var" if place.startswith("raw") else "var"] if place else []
        anndata = require("anndata", "anndata", path) if place else None
        with library_errors(path, kind):
            node = root[place] if place else root
        if not is_group(node):
            check_real(node, path)
        with library_errors(path, kind):
            n, p = matrix_shape(node)
            size = stored_bytes(root if is_old else node)
            described = 0 if is_old else sum(stored_bytes(root[frame]) for frame in frames)
            check_chunks(path, node)
        is_backed = not is_old and n * p > 0 and (distribute or stays_on_disk(size, is_sparse=is_group(node)))
        check_size(path.name, n, p, size * (not is_backed) + described + 8 * (n + p))
        values: Any = back(path, place, node, is_remote=distribute) if is_backed else None
        with library_errors(path, kind):
            if anndata is None:
                values = values or node[:]
            elif is_old:
                whole = anndata.read_zarr(path) if path.is_dir() else anndata.read_h5ad(path)
                owner = whole.raw if place.startswith("raw") else whole
                values = whole.layers[layer] if place.startswith("layers") else owner.X
                obs, var = whole.obs, owner.var
            else:
                values = values or anndata.io.read_elem(node)
                obs, var = (anndata.io.read_elem(root[frame]) for frame in frames)
            if anndata is not None:
                cells, genes = text_list(obs.index), text_list(var.index)
                samples = {str(name): _sample_column(column) for name, column in obs.items()}
                features = {str(name): text_column(column) for name, column in var.items()}
    values, notes = values if is_backed else checked_matrix(values, path), []
    if anndata is None:
        return MatrixFile(path.name, values, None, None, oriented=False)
    if values.shape != (len(cells), len(genes)):
        raise damaged(path, kind, "its matrix and its annotation differ in size")
    if layer == "X" and len(places) > 1 and 0 not in values.shape and _has_negatives(values):
        options = " or ".join(f"--layer {name}" for name in places if name != "X")
        notes.append(
            f"X in {path.name} has negative values, so it looks scaled, and new data is hard to scale the "
            f"same way; {options} reads the file's other values{' (.raw)' if 'raw' in places else ''}."
        )
    return MatrixFile(path.name, values, cells, genes, samples, features, notes=tuple(notes))


def _places(root: Any) -> dict[str, str]:
    """Return where each matrix is, by the name that --layer knows it by."""
    places = {"X": "X", "raw": "raw.X" if "raw.X" in root else "raw/X"}
    places = {name: place for name, place in places.items() if place in root}
    return places | {name: f"layers/{name}" for name in sorted(root.get("layers", ())) if name not in places}


def _has_negatives(values: Any) -> bool:
    """Scaled data has them all over, so one block of a large file tells."""
    return bool((values.glance() if isinstance(values, OnDisk) else values).min() < 0)


def _sample_column(column: pd.Series) -> Array:
    if column.dtype.kind == "f" and column.nunique() > MOST_SPELT:
        return np.asarray(column.to_numpy(np.float64, na_value=np.nan))
    return text_column(column)
