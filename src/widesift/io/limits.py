"""Refuse input that is past the size limits or too large for memory, before it is allocated."""

import bz2
import gzip
import lzma
import zipfile
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any

from widesift._runtime.memory import available_memory

# Over a hundred times the largest biobanks, and above the variants of their sequencing releases.
MAX_SAMPLES = 200_000_000
MAX_FEATURES = 2_000_000_000
# Text is held as bytes, as a string and as lines, and then as numbers.
TEXT_COPIES = 5

_OPENERS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"BZh": bz2.open, b"\xfd7zXZ": lzma.open}
_DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)
# Deflate cannot pack tighter than this.
_GZIP_RATIO = 1032


def in_units(size: int) -> str:
    """Show a number of bytes in a message."""
    return f"{size // 10**9:,} GB" if size >= 10**10 else f"{size // 10**6:,} MB"


def check_size(source: str, n_samples: int, n_features: int, bytes_needed: int) -> None:
    """Raise ValueError if the data is past the limits or will not fit. A count of 0 is not yet known."""
    for count, limit, what in ((n_samples, MAX_SAMPLES, "samples"), (n_features, MAX_FEATURES, "features")):
        if count > limit:
            raise ValueError(
                f"{source} declares {count:,} {what}, past the limit of {limit:,}; "
                "check that the file is intact, or use a part of it"
            )
    if bytes_needed > (room := available_memory()):
        shape = f" ({n_samples:,} samples, {n_features:,} features)" if n_samples and n_features else ""
        raise ValueError(
            f"{source}{shape} needs at least {in_units(bytes_needed)} of memory and {in_units(room)} is "
            "available; use fewer samples or features, or a machine with more memory"
        )


def _opener(path: Path) -> Any:
    with path.open("rb") as stream:
        start = stream.read(8)
    return next((opener for magic, opener in _OPENERS.items() if start.startswith(magic)), open)


def first_bytes(path: Path) -> bytes:
    """Return the start of a file after any gzip, bzip2 or xz packing, or nothing if that is damaged."""
    opener = _opener(path)
    with suppress(*_DAMAGE), opener(path, "rb") as stream:
        return bytes(stream.read(64))
    return b""


def check_unpacked_size(path: Path) -> None:
    """Refuse a file whose text will not fit in memory. Damage is left for the file's reader to report."""
    if not path.is_file():
        return  # a pipe can be read only once
    size, opener, most = path.stat().st_size, _opener(path), available_memory() // TEXT_COPIES
    with suppress(*_DAMAGE):
        if opener is open:
            with zipfile.ZipFile(path) as archive:
                size = sum(member.file_size for member in archive.infolist())
        elif size <= most and (opener is not gzip.open or size * _GZIP_RATIO > most):
            size = 0  # these formats declare no size that can be trusted
            with opener(path, "rb") as stream:
                while size <= most and (block := stream.read(1 << 20)):
                    size += len(block)
    if size > most:
        check_size(path.name, 0, 0, size * TEXT_COPIES)
