"""Recognise a model's training samples without keeping their names."""

import secrets
from collections.abc import Iterable, Mapping
from hashlib import blake2b
from typing import Any

import numpy as np

from widesift._types import Array, Mask
from widesift.matrix.table import SAMPLE_NAMES, SUBJECTS

_SALT, _HASHES = "sample_salt", "sample_hashes"


def without_names(metadata: Mapping[str, Any]) -> dict[str, Any]:
    """A model's metadata, with hashes under a new salt in place of any sample names."""
    hidden, salt = dict(metadata), secrets.token_hex(16)
    hidden.pop(SUBJECTS, None)
    if names := [name for name in hidden.pop(SAMPLE_NAMES, ()) if name != ""]:
        hidden |= {_SALT: salt, _HASHES: np.sort(_hashes(names, salt))}  # sorted, to hide the rows' order
    return hidden


def in_training(names: list[str], metadata: Mapping[str, Any]) -> Mask:
    """Which of the named samples trained the model that has this metadata."""
    hidden = without_names(metadata)
    return np.isin(_hashes(names, hidden.get(_SALT, "")), hidden.get(_HASHES, []))


def _hashes(names: Iterable[str], salt: str) -> Array:
    # At 64 bits, a million names against another million give a false match once in 18 million times.
    texts = (f"{salt}{name}".encode(errors="surrogatepass") for name in names)
    return np.frombuffer(b"".join(blake2b(text, digest_size=8).digest() for text in texts), "<u8")
