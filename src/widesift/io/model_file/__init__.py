"""The model file, as `docs/model-file.md` defines it: named entries, in NumPy arrays and a JSON header."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from widesift import __version__
from widesift.estimators.classifier import Discriminant
from widesift.io.atomic import atomic_write
from widesift.io.model_file import schema, version_1
from widesift.io.model_file.values import from_json, to_json

FORMAT, VERSION = "widesift model", 2


def save(model: Discriminant, path: str | os.PathLike[str]) -> None:
    """Write a fitted classifier to `path`, whole or not at all. Sample names are saved as salted hashes.

    A splitter given as `cv` is saved as its number of splits, and a generator given as `random_state`
    as None: they are code, and no part of the fitted model.
    """
    entries = schema.to_entries(model)
    arrays: dict[str, Any] = {
        name: value
        for name, value in entries.items()
        if isinstance(value, np.ndarray) and not value.dtype.hasobject  # NumPy would pickle the others
    }
    values = {name: to_json(value) for name, value in entries.items() if name not in arrays}
    header = {"format": FORMAT, "version": VERSION, "written_by": __version__}
    text = json.dumps(header | {"arrays": list(arrays), "values": values}, allow_nan=False)
    with atomic_write(path) as stream:
        np.savez_compressed(stream, header=np.frombuffer(text.encode(), np.uint8), **arrays)


def load(path: str | os.PathLike[str]) -> Discriminant:
    """Read a classifier that `save` wrote, with this version of widesift or an earlier one."""
    with Path(path).open("rb") as stream:
        if stream.read(2) != b"PK":
            raise ValueError(f"{path} is not a widesift model file; `widesift fit` writes one as model.npz")
        stream.seek(0)
        try:
            with np.load(stream, allow_pickle=False) as arrays:
                return schema.from_entries(_read_entries(arrays))
        except _RefusedError as error:
            raise ValueError(f"{path} {error}") from None
        except Exception as error:  # zipfile, zlib, json and NumPy have a dozen ways to fail on damage
            raise ValueError(
                f"{path} is damaged or is not a widesift model file ({error}); fit or copy it again"
            ) from None


class _RefusedError(Exception):
    """The file is whole, but not for this reader."""


def _read_entries(arrays: Mapping[str, Any]) -> dict[str, Any]:
    header = json.loads(arrays["header"].tobytes()) if "header" in arrays else None
    if not isinstance(header, dict) or header.get("format") != FORMAT:
        raise _RefusedError("is not a widesift model file, though it is a zip or NumPy archive")
    if header["version"] == 1:
        return version_1.migrate(header, arrays)
    advice = f"from the newer widesift {header.get('written_by')}; upgrade widesift"
    if header["version"] > VERSION:
        raise _RefusedError(f"has format version {header['version']}, {advice}")
    if unknown := schema.unknown_steps([*header["arrays"], *header["values"]]):
        raise _RefusedError(f"needs {', '.join(unknown)}, {advice}")
    values = {name: from_json(value) for name, value in header["values"].items()}
    return values | {name: arrays[name] for name in header["arrays"]}
