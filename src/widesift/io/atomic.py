"""Write a file so that readers see the old content or the new, never a part."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


@contextmanager
def atomic_write(path: str | os.PathLike[str], *, replace: bool = True) -> Iterator[BinaryIO]:
    """Yield a binary file that becomes `path` when the block ends, or vanishes if the block raises.

    Without `replace`, a file that is there by then raises `FileExistsError`, so only one writer wins.
    """
    if Path(path).exists() and not Path(path).is_file():
        # A device or a pipe must not be renamed over; a folder fails here under its own name.
        with Path(path).open("wb") as stream:
            yield stream
        return
    target = Path(path).resolve()  # write through a symbolic link
    draft = target.with_name(f".widesift-{secrets.token_hex(8)}.part")
    try:
        with draft.open("xb") as stream:
            if target.exists():
                shutil.copymode(target, draft)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        if replace:
            draft.replace(target)
        else:
            _create(target, draft)
    except OSError as error:
        if error.filename in (str(draft), str(target)):
            error.filename = os.fspath(path)
        raise
    finally:
        draft.unlink(missing_ok=True)


def _create(target: Path, draft: Path) -> None:
    """Linking tests for the name and takes it in one step, on a network disk too, so no lock is needed."""
    try:
        os.link(draft, target)
    except OSError:  # the name is taken, or the file system has no hard links
        target.touch(exist_ok=False)
        draft.replace(target)
