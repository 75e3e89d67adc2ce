"""Read a PLINK 1 file set: .bed, .bim and .fam."""

from codecs import BOM_UTF8
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path

import numpy as np

from widesift._runtime.compiling import kernel
from widesift._types import Array, Index
from widesift.io.formats.matrix_file import MatrixFile
from widesift.io.formats.on_disk import OnDisk, block_values, dense_layout
from widesift.io.formats.support import damage_errors, damaged, library_errors
from widesift.io.limits import check_size, check_unpacked_size
from widesift.io.raw_table import Texts
from widesift.matrix import Matrix, Table
from widesift.matrix.table import COUNTED_ALLELE, OTHER_ALLELE, packed_table

_FAM = ("FID", "IID", "father", "mother", "sex", "phenotype")
_BIM = ("chromosome", "id", "centimorgans", "position", COUNTED_ALLELE, OTHER_ALLELE)
_MAGIC = b"\x6c\x1b\x01"
_SPACE, _LINE_FEED, _RETURN = b" \n\r"
_KIND = "a PLINK genotype file"


def read_plink(path: Path, *, distribute: bool = False) -> MatrixFile:
    """Read the counts of allele 1, given any of the three files."""
    bed, bim, fam = (path.with_suffix(suffix) for suffix in (".bed", ".bim", ".fam"))
    if absent := [file.name for file in (bed, bim, fam) if not file.is_file()]:
        raise ValueError(
            f"{path.name} needs {' and '.join(absent)} beside it; keep PLINK's three files together"
        )
    with bed.open("rb") as stream:
        if stream.read(3) != _MAGIC:
            raise damaged(bed, _KIND, "it does not start as the output of plink --make-bed does")
    samples, columns = dict(_Columns(_read_columns(fam, _FAM))), _read_columns(bim, _BIM)
    sites, features = columns.pop("id").split(" "), _Columns(columns)
    n, p = len(samples["IID"]), len(sites)
    check_size(bed.name, n, p, 0)
    if (size := bed.stat().st_size) != (expected := len(_MAGIC) + p * -(-n // 4)):
        raise ValueError(
            f"{bed.name} has {size:,} bytes, but the {n:,} samples of {fam.name} and the {p:,} sites of "
            f"{bim.name} need {expected:,}; copy all three files again, and filter them only with PLINK"
        )
    load = partial(_map_calls, bed.absolute(), n, p)
    if distribute:
        # Four calls to a byte.
        layout = dense_layout((n, p), (n, 1), 4 * block_values(1), load, by_columns=True)
    values = OnDisk(layout, "packed", is_remote=True) if distribute else Table(load(slice(0, n), slice(0, p)))

    if "." in sites:
        where = (features[key] for key in ("chromosome", "position", OTHER_ALLELE, COUNTED_ALLELE))
        sites = [":".join(place) if site == "." else site for site, *place in zip(sites, *where, strict=True)]
    phenotype = samples["phenotype"]
    # 0 is unknown only in PLINK's coding of controls as 1 and cases as 2.
    is_case_control = "2" in phenotype and set(phenotype) <= {"-9", "NA", "0", "1", "2"}
    phenotype[np.isin(phenotype, ["-9", "NA", "0"] if is_case_control else ["-9", "NA"])] = ""
    for key in ("father", "mother", "sex"):
        samples[key][samples[key] == "0"] = ""
    names, notes = samples["IID"], []
    if len(set(names)) < n:
        names = samples["FID"] + "_" + names
        notes.append(f"IID repeats in {fam.name}, so the samples are named FID_IID.")
    return MatrixFile(bed.name, values, names.tolist(), sites, samples, features, notes=tuple(notes))


def _map_calls(bed: Path, n: int, p: int, rows: slice, columns: slice) -> Matrix:
    with damage_errors(bed, _KIND):
        calls = np.memmap(bed, np.uint8, "r", offset=len(_MAGIC), shape=(p, -(-n // 4)))
    packed = packed_table(np.asarray(calls)[columns], n).matrix
    return packed if rows.stop - rows.start == n else packed.take_rows(np.arange(rows.start, rows.stop))


class _Columns(Mapping[str, Texts]):
    """Columns of text, each split into strings only once it is asked for."""

    def __init__(self, texts: dict[str, str]) -> None:
        self.texts, self.cells = texts, dict[str, Texts]()

    def __getitem__(self, name: str) -> Texts:
        if name not in self.cells:
            cells = self.texts[name].split(" ")
            self.cells[name] = np.fromiter(cells, object, len(cells))
        return self.cells[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.texts)

    def __len__(self) -> int:
        return len(self.texts)


def _read_columns(path: Path, names: tuple[str, ...]) -> dict[str, str]:
    """Each column's cells, joined by spaces."""
    check_unpacked_size(path)
    kind = f"a PLINK {path.suffix} file"
    text = np.frombuffer(path.read_bytes().removeprefix(BOM_UTF8) + b"\n", np.uint8)
    columns, sizes = np.empty((len(names), len(text)), np.uint8), np.zeros(len(names), np.intp)
    if not _split_fields(text, columns, sizes) or not sizes.all():
        raise damaged(path, kind, f"a line has fewer than {len(names)} fields")
    with library_errors(path, kind):
        return {name: columns[i, : sizes[i] - 1].tobytes().decode() for i, name in enumerate(names)}


@kernel
def _split_fields(text: Array, columns: Array, sizes: Index) -> bool:
    """Copy each line's fields, with a space after each, to the rows of `columns`. False if one is short."""
    field, at, one = 0, np.uint64(0), np.uint64(1)
    while at < len(text):
        if text[at] > _SPACE:
            start = at
            while text[at] > _SPACE:
                at += one
            if field < len(sizes):
                to = np.uint64(sizes[field])
                while start < at:
                    columns[field, to] = text[start]
                    start, to = start + one, to + one
                columns[field, to], sizes[field] = _SPACE, to + one
            field += 1
        if text[at] == _LINE_FEED or text[at] == _RETURN:
            if 0 < field < len(sizes):
                return False
            field = 0
        at += one
    return True
