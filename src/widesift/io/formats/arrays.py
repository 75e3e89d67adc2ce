"""Read NumPy's .npy and .npz files, and SciPy's sparse .npz. Pickled objects are never loaded."""

import math
import zipfile
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from scipy import sparse

from widesift._messages import listing, quote
from widesift._types import Array
from widesift.io.formats.matrix_file import MatrixFile
from widesift.io.formats.on_disk import (
    OnDisk,
    block_values,
    dense_layout,
    glance,
    plain_numbers,
    stays_on_disk,
)
from widesift.io.formats.support import (
    check_real,
    checked_matrix,
    damage_errors,
    damaged,
    library_errors,
    text_column,
)
from widesift.io.limits import check_size

_KIND = "a NumPy file"
_CSR = {"data", "indices", "indptr", "shape"}
_SPARSE = _CSR | {"format", "row", "col", "coords", "offsets", "_is_array"}


def _header(stream: IO[bytes]) -> tuple[tuple[int, ...], np.dtype[Any]]:
    read = npy.read_array_header_1_0 if npy.read_magic(stream) == (1, 0) else npy.read_array_header_2_0
    shape, _, dtype = read(stream)
    return shape, dtype


def _map(path: Path) -> Array:
    with damage_errors(path, _KIND):
        return np.asarray(np.load(path, mmap_mode="r", allow_pickle=False))


def _block(path: Path, rows: slice, columns: slice) -> Array:
    return plain_numbers(_map(path)[rows, columns])


def _leave_on_disk(path: Path, *, is_remote: bool) -> OnDisk:
    array = _map(path)
    check_real(array, path)
    # A worker gets most from whole columns.
    by_columns, load = is_remote or array.flags.f_contiguous, partial(_block, path.absolute())
    layout = dense_layout(array.shape, (1, 1), block_values(array.itemsize), load, by_columns=by_columns)
    is_plain = plain_numbers(array[:0]).dtype == array.dtype
    return OnDisk(layout, "dense", is_remote, array if is_plain else None, array.itemsize)


def _load(path: Path, *, distribute: bool) -> dict[str, Any]:
    """Return the file's arrays, once their headers show that they are plain. A large .npy stays on disk."""
    is_archive = path.suffix.lower() == ".npz"
    with library_errors(path, _KIND), path.open("rb") as stream:
        if is_archive:
            with zipfile.ZipFile(stream) as archive:
                members = [name for name in archive.namelist() if name.endswith(".npy")]
                headers = {name.removesuffix(".npy"): _header(archive.open(name)) for name in members}
        else:
            headers = {"X": _header(stream)}
    if pickled := [name for name, (_, dtype) in headers.items() if dtype.hasobject]:
        raise ValueError(
            f"{path.name} holds {listing(pickled)} as pickled Python objects, which can run code; "
            "save text with .astype(str) and numbers with .astype(float)"
        )
    n, p = next((shape for shape, _ in headers.values() if len(shape) == 2), (0, 0))
    size = sum(math.prod(shape) * max(1, dtype.itemsize) for shape, dtype in headers.values())
    is_on_disk = not is_archive and n * p > 0 and (distribute or stays_on_disk(size, is_sparse=False))
    check_size(path.name, n, p, 8 * (n + p) if is_on_disk else size)
    if is_on_disk:
        return {"X": _leave_on_disk(path, is_remote=distribute)}
    with library_errors(path, _KIND), path.open("rb") as stream:
        loaded = np.load(stream, allow_pickle=False)
        return {name: loaded[name] for name in headers} if is_archive else {"X": loaded}


def _take_matrix(path: Path, arrays: dict[str, Array]) -> Any:
    """Remove the matrix from `arrays` and return it."""
    if "X" in arrays or not (arrays.keys() >= _CSR or arrays.keys() >= {"format", "shape"}):
        found = ["X"] if "X" in arrays else [name for name, array in arrays.items() if array.ndim == 2]
        if len(found) != 1:
            raise ValueError(
                f"{path.name} does not show which array is the data (it holds {listing(arrays) or 'none'}); "
                "save it with numpy.savez(file, X=X, y=y)"
            )
        return arrays.pop(found[0])
    parts = {name: arrays.pop(name) for name in _SPARSE & arrays.keys()}
    with library_errors(path, _KIND):
        n, p = map(int, parts["shape"])
    check_size(path.name, n, p, 8 * (n + p))
    with library_errors(path, _KIND):
        if "format" in parts:
            return sparse.load_npz(path)
        return sparse.csr_array((parts["data"], parts["indices"], parts["indptr"]), shape=(n, p))


def read_arrays(path: Path, *, distribute: bool = False) -> MatrixFile:
    """Read the matrix, with each vector of the right length as annotation, and `y` as the labels."""
    arrays = _load(path, distribute=distribute)
    values, notes = _take_matrix(path, arrays), []
    values = values if isinstance(values, OnDisk) else checked_matrix(values, path)
    vectors = {k: array.ravel() for k, array in arrays.items() if array.size == max(array.shape, default=-1)}
    axis_of = {"y": 0, "sample_names": 0, "feature_names": 1}
    if flat := [name for name in axis_of if name in arrays and name not in vectors]:
        raise ValueError(
            f"{quote(flat[0])} in {path.name} has shape {arrays[flat[0]].shape}; save it as a vector"
        )
    known = {name: axis for name, axis in axis_of.items() if name in vectors}
    if wrong := [name for name, axis in known.items() if len(vectors[name]) != values.shape[axis]]:
        if any(len(vectors[name]) != values.shape[1 - axis] for name, axis in known.items()):
            cause = f"{quote(wrong[0])} has {len(vectors[wrong[0]]):,} entries for a matrix of {values.shape}"
            raise damaged(path, "one data set", cause)
        values = checked_matrix(values.T, path)
        notes.append(f"Took the columns of {path.name} as samples, to fit the length of {quote(wrong[0])}.")
    samples, features = {}, {}
    for name, vector in vectors.items():
        if len(vector) == values.shape[0] and not name.startswith(("feature", "gene")):
            samples[name] = text_column(vector)
        elif len(vector) == values.shape[1]:
            features[name] = text_column(vector)
    seen = glance(values)
    if seen.dtype.kind == "i" and seen.size and (seen.min(), seen.max()) == (-1, 2):
        notes.append(
            f"{path.name} holds -1 to 2, read as numbers; if -1 is a missing genotype, save it as NaN."
        )
    return MatrixFile(
        path.name,
        values,
        samples.pop("sample_names").tolist() if "sample_names" in samples else None,
        features.pop("feature_names").tolist() if "feature_names" in features else None,
        samples,
        features,
        oriented=bool(known),
        default_target="y" if "y" in samples else None,
        notes=tuple(notes),
    )
