"""Read one matrix of an AnnData file, with `obs` and `var` as annotation."""

from pathlib import Path
from typing import Any

import pandas as pd

from widesift.io.assay import Assay
from widesift.io.formats.support import checked_matrix, damaged, library_errors, require, text_column
from widesift.io.grid import Texts, listing, quote
from widesift.io.limits import check_size

_KIND = "an h5ad file"


def read_h5ad(path: Path, layer: str | None) -> Assay:
    """Read `X`, `.raw` or a layer, and leave the others on disk."""
    anndata, h5py = require("anndata", "anndata", path), require("h5py", "anndata", path)
    layer = layer or "X"
    with library_errors(path, _KIND):
        file = h5py.File(path, "r")
    with file:
        with library_errors(path, _KIND):
            places = {"X": "X", "raw": "raw.X" if "raw.X" in file else "raw/X"}
            places = {name: place for name, place in places.items() if place in file}
            places |= {name: f"layers/{name}" for name in file.get("layers", ()) if name not in places}
            # Files from before anndata 0.8 do not describe their parts, so they can only be read whole.
            is_old = "encoding-type" not in file.attrs
        if not places:
            raise damaged(path, _KIND, "it holds no matrix")
        if layer not in places:
            raise ValueError(
                f"{path.name} has no matrix {quote(layer)}; give --layer one of {listing(places, 10)}"
            )
        place = places[layer]
        parts = [place, "obs", "raw/var" if place.startswith("raw") else "var"]
        with library_errors(path, _KIND):
            node = file[place]
            n, p = map(
                int, node.attrs.get("shape", node.attrs.get("h5sparse_shape", getattr(node, "shape", ())))
            )
            size = _stored_bytes(file) if is_old else sum(_stored_bytes(file[part]) for part in parts)
        check_size(path.name, n, p, size + 8 * (n + p))
        with library_errors(path, _KIND):
            if is_old:
                whole = anndata.read_h5ad(path)
                owner = whole.raw if place.startswith("raw") else whole
                values = whole.layers[layer] if place.startswith("layers") else owner.X
                obs, var = whole.obs, owner.var
            else:
                values, obs, var = (anndata.io.read_elem(file[part]) for part in parts)
            (cells, samples), (genes, features) = _annotation(obs), _annotation(var)
    values, notes = checked_matrix(values, path), []
    if values.shape != (len(cells), len(genes)):
        raise damaged(path, _KIND, "its matrix and its annotation differ in size")
    if layer == "X" and len(places) > 1 and 0 not in values.shape and values.min() < 0:
        options = " or ".join(f"--layer {name}" for name in places if name != "X")
        notes.append(
            f"X in {path.name} has negative values, so it looks scaled, and new data is hard to scale the "
            f"same way; {options} reads the file's other values{' (.raw)' if 'raw' in places else ''}."
        )
    return Assay(path.name, values, cells, genes, samples, features, notes=tuple(notes))


def _stored_bytes(node: Any) -> int:
    """Return the unpacked size of an HDF5 data set, or of all those in a group."""
    return int(node.nbytes) if hasattr(node, "nbytes") else sum(map(_stored_bytes, node.values()))


def _annotation(frame: pd.DataFrame) -> tuple[list[str], dict[str, Texts]]:
    columns = {str(name): text_column(column) for name, column in frame.items()}
    return text_column(frame.index).tolist(), columns
