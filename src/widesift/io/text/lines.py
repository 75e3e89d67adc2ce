"""Turn a file, compressed or not, into lines of text."""

import bz2
import gzip
import io
import lzma
import math
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path

from charset_normalizer import from_bytes


def _unzip(packed: bytes) -> bytes:
    with zipfile.ZipFile(io.BytesIO(packed)) as archive:
        names = [name for name in archive.namelist() if not name.endswith("/") and "__MACOSX" not in name]
        if len(names) != 1:
            raise ValueError(f"it holds {len(names)} files, not one table")
        return archive.read(names[0])


_UNPACKERS: dict[bytes, Callable[[bytes], bytes]] = {
    b"\x1f\x8b": gzip.decompress,
    b"BZh": bz2.decompress,
    b"\xfd7zXZ": lzma.decompress,
    b"PK\x03\x04": _unzip,
}
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_DAMAGE = (OSError, EOFError, ValueError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)


def read_lines(path: Path) -> list[str]:
    """Return the lines of a text file, without their line ends."""
    content = path.read_bytes()
    for magic, unpack in _UNPACKERS.items():
        if content.startswith(magic):
            try:
                content = unpack(content)
            except _DAMAGE as error:
                raise ValueError(
                    f"{path.name} cannot be unpacked ({error}); copy it again, or save the table as CSV"
                ) from None
            break
    # Validity must decide, so the sample is one character and has no bar to pass. Judged by how they look,
    # a table's few accents are often taken for another code page, even in UTF-8.
    match = from_bytes(content, steps=1, chunk_size=1, threshold=math.inf, cp_isolation=_ENCODINGS).best()
    text = str(match)
    if match is None or "\0" in text:
        raise ValueError(
            f"{path.name} is not text in UTF-8, or is damaged by NUL bytes; save the table as CSV UTF-8"
        )
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    return text.removeprefix("\ufeff").split("\n")
