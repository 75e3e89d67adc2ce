"""Read a 10x Genomics folder: a Matrix Market file beside lists of its features and barcodes."""

import codecs
import io
import re
from pathlib import Path

from scipy.io import mminfo, mmread

from widesift.io.formats.block import cells_of, filled_lines
from widesift.io.formats.matrix_file import MatrixFile
from widesift.io.formats.support import checked_matrix, library_errors, text_column
from widesift.io.limits import check_size
from widesift.io.text.lines import read_bytes

_KIND = "a Matrix Market file"
# An entry as triplets, and again as CSR.
_ENTRY_BYTES = 32


def read_10x(path: Path) -> MatrixFile:
    """Read the set that the matrix file `path` belongs to."""
    content = read_bytes(path)
    with library_errors(path, _KIND):
        content = _made_safe(content)
        p, n, entries, *_ = mminfo(io.BytesIO(content))
    check_size(path.name, n, p, _ENTRY_BYTES * entries + 8 * (n + p))
    genes, cells = _read_list(path, ("features", "genes")), _read_list(path, ("barcodes",))
    shape = len(genes), len(cells)
    if shape not in ((p, n), (n, p)):
        raise ValueError(
            f"{path.name} has {p:,} rows and {n:,} columns, but the lists beside it have {len(genes):,} "
            f"features and {len(cells):,} barcodes; use the three files of one run, with no header lines"
        )
    with library_errors(path, _KIND):
        values = mmread(io.BytesIO(content))
    values = checked_matrix(values.T if shape == (p, n) else values, path)

    titles = ("id", "symbol", "feature_type")[: min(map(len, genes), default=1)]
    features = {title: text_column(row[j] for row in genes) for j, title in enumerate(titles)}
    key, notes = max(titles[:2], key=lambda title: len(set(features[title]))), []
    if key != "id":
        notes.append("The feature ids repeat, so the symbols name the features.")
    barcodes = [row[0] for row in cells]
    return MatrixFile(path.name, values, barcodes, features[key].tolist(), {}, features, notes=tuple(notes))


def _made_safe(content: bytes) -> bytes:
    """Return the matrix file in a form that SciPy's parser reads safely.

    The parser crashes on a NUL byte or an unfinished last line, and in a file that declares integers it
    reads 2.5 as 2 and 1e5 as 1.
    """
    if b"\0" in content:
        raise ValueError("it holds NUL bytes")
    banner = content[:100].removeprefix(codecs.BOM_UTF8).replace(b" integer ", b" real ", 1)
    return b"".join([banner, memoryview(content)[100:], b"\n"])


def _read_list(matrix: Path, words: tuple[str, ...]) -> list[list[str]]:
    """Read the list whose name is the matrix's, with one of `words` in place of "matrix"."""
    stem = re.sub(r"\.mtx(\.gz)?$", "", matrix.name, flags=re.IGNORECASE)
    before, _, after = stem.rpartition("matrix") if "matrix" in stem else (f"{stem}_", "", "")
    stems = [f"{before}{word}{after}" for word in words]
    # Lists with no prefix belong to a prefixed matrix only if it is alone in its folder.
    if len(list(matrix.parent.glob("*.mtx*"))) == 1:
        stems += words
    options = [matrix.with_name(s + end) for s in stems for end in (".tsv", ".tsv.gz", ".txt", ".txt.gz")]
    path = next(filter(Path.is_file, options), None)
    if path is None:
        raise ValueError(
            f"{matrix.name} needs {options[0].name} or {options[1].name} beside it; copy it there"
        )
    return [cells_of(text) for _, text in filled_lines(path)]
