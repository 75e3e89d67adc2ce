"""Check before the work that its results can be written, and write them after it."""

import os
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from pathlib import Path

from widesift.io.atomic import atomic_write

_PLINK = (".bed", ".bim", ".fam")
_TENX = ("*barcodes.tsv*", "*features.tsv*", "*genes.tsv*")


def input_files(data: Path, options: Mapping[str, object]) -> list[Path]:
    """Return the files that a command may read: its data with all its parts, and those in options."""
    prefix = data.with_suffix("") if data.suffix in _PLINK else data
    parts = [Path(f"{prefix}{suffix}") for suffix in _PLINK]
    if data.is_dir():
        parts += data.iterdir()
    elif ".mtx" in data.suffixes:
        parts += [file for part in _TENX for file in data.parent.glob(part)]
    named = [value for value in options.values() if isinstance(value, Path)]
    return [path for path in (data, *parts, *named) if path.exists()]


def check_outputs(outputs: Iterable[Path], inputs: Iterable[Path], *, force: bool) -> None:
    """Refuse to overwrite an input, or an earlier result unless forced, or to write where nothing can be."""
    inputs = list(inputs)
    for path in outputs:
        if path.is_dir():
            raise ValueError(f"{path} is a folder; give --out the name of a file")
        if path.exists() and not path.is_file():
            continue  # a pipe or a device holds no result
        if path.exists() and any(path.samefile(source) for source in inputs):
            raise ValueError(f"{path} is an input of this command; choose another --out")
        if path.exists() and not force:
            raise ValueError(f"{path} already exists; choose another --out, or replace it with --force")
        folder = next(parent for parent in path.absolute().parents if parent.exists())
        if not folder.is_dir():
            raise ValueError(f"{folder} is a file, not a folder; choose another --out")
        if not os.access(folder, os.W_OK):
            raise ValueError(f"{folder} is not writable; choose another --out")


def write_outputs(contents: Mapping[Path, bytes]) -> None:
    """Write every file in full before any replaces an earlier one."""
    with ExitStack() as stack:
        for path, content in contents.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            stream = stack.enter_context(atomic_write(path))
            stream.write(content)
            stream.flush()
