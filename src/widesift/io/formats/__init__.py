"""Choose the reader for a file or folder. A table gives a `RawTable`, and a matrix format a `MatrixFile`."""

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from widesift._messages import listing
from widesift.io.formats.arrays import read_arrays
from widesift.io.formats.gct import read_gct
from widesift.io.formats.geo import read_geo
from widesift.io.formats.h5ad import read_h5ad
from widesift.io.formats.matrix_file import MatrixFile
from widesift.io.formats.on_disk import OnDisk
from widesift.io.formats.parquet import read_parquet
from widesift.io.formats.plink import read_plink
from widesift.io.formats.tenx import read_10x
from widesift.io.formats.vcf import read_vcf
from widesift.io.formats.workbook import read_workbook
from widesift.io.raw_table import RawTable, without_totals
from widesift.io.text.delimited import read_delimited
from widesift.io.text.lines import first_bytes, read_lines

_BY_NAME = {
    "workbook": r"\.(xls[xmb]?|ods)$",
    "parquet": r"\.(parquet|pq)$",
    "arrays": r"\.np[yz]$",
    "geo": r"series_matrix.*\.txt(\.gz)?$",
    "gct": r"\.gct(\.\w+)?$",
    "10x": r"\.mtx(\.gz)?$",
    "h5ad": r"\.(h5ad|zarr)$",
    "plink": r"\.(bed|bim|fam)$",
    "vcf": r"\.[vb]cf(\.b?gz)?$",
}
_BY_CONTENT = {
    "geo": rb'(\xef\xbb\xbf)?"?!(Series|Sample)_',
    "gct": rb"(\xef\xbb\xbf)?#1\.[23]\s",
    "vcf": rb"##fileformat=VCF",
}
_WAY_OUT = {
    r"\.(rds|rda|rdata)$": "export the table from R with write.csv",
    r"\.(h5|hdf5|loom|h5seurat|gctx)$": "save it as .h5ad, or use the 10x folder that holds matrix.mtx",
    r"\.(pgen|pvar|psam|bgen|ped)$": "convert it with plink --make-bed",
    r"\.(json|pkl|pickle|mat|sav|dta|sas7bdat|feather)$": "save it as CSV or Parquet",
    r"\.(tar|tgz|tar\.gz|(h5ad|zarr|bed|np[yz]|parquet|xlsx)\.(gz|zip))$": "unpack it first",
    r"\.cls$": "it holds only labels, so give it with --labels and the .gct file as the data",
}
_TABLE = re.compile(r"\.(csv|tsv|txt)(\.\w+)?$", re.IGNORECASE)
_ZARR_MARKS = ("zarr.json", ".zgroup", ".zarray")
_WORKBOOK_STARTS = (b"PK", b"\xd0\xcf")


def read_file(
    path: str | Path,
    *,
    as_text: Callable[[str], bool],
    decimal: str | None = None,
    layer: str | None = None,
    worksheet: str | None = None,
    find_labels: bool = True,
    distribute: bool = False,
) -> RawTable | MatrixFile:
    """Read a file, a PLINK prefix, or a folder that holds one data set.

    Parameters
    ----------
    as_text : whether a table's column of this name stays as typed.
    decimal : the decimal mark of numbers that are stored as text.
    layer : the matrix of an h5ad file or Zarr store: "X", "raw" or a layer's name.
    worksheet : the sheet of a workbook.
    find_labels : whether to look for a CLS file beside a GCT file.
    distribute : whether Dask workers are to read the values, where the format allows it.
    """
    path = _locate(Path(path).expanduser())
    kind = _kind(path)
    misfit = f"and {path.name} is not one; leave it out"
    if layer not in (None, "X") and kind != "h5ad":
        raise ValueError(f"--layer chooses a matrix of an h5ad file, {misfit}")
    if worksheet is not None and kind != "workbook":
        raise ValueError(f"--worksheet chooses a sheet of a workbook, {misfit}")
    readers: dict[str, Callable[[], RawTable | MatrixFile]] = {
        "table": lambda: read_delimited(read_lines(path), path.name, as_text, decimal),
        "workbook": lambda: read_workbook(path, as_text, decimal, worksheet),
        "parquet": lambda: read_parquet(path, as_text, decimal),
        "arrays": lambda: read_arrays(path, distribute=distribute),
        "geo": lambda: read_geo(path, decimal),
        "gct": lambda: read_gct(path, decimal, find_labels=find_labels),
        "10x": lambda: read_10x(path),
        "h5ad": lambda: read_h5ad(path, layer, distribute=distribute),
        "plink": lambda: read_plink(path, distribute=distribute),
        "vcf": lambda: read_vcf(path),
    }
    data = readers[kind]()
    if isinstance(data, RawTable):
        data = without_totals(data)
    elif 0 in data.values.shape:
        missing = "features" if data.values.shape[0] else "samples"
        raise ValueError(f"{data.source} holds no {missing}; export the data again")
    if distribute and not (isinstance(data, MatrixFile) and isinstance(data.values, OnDisk)):
        note = (
            f"{path.name} is handled here, without the cluster: workers read only .npy, PLINK, Zarr, and "
            "h5ad from anndata 0.8 on."
        )
        return replace(data, notes=(*data.notes, note))
    return data


def has_layers(path: Path) -> bool:
    """Whether the data at `path` is in a format that can hold several matrices."""
    return _kind(_locate(path.expanduser())) == "h5ad"


def _is_zarr(path: Path) -> bool:
    return path.is_dir() and (path.suffix == ".zarr" or any((path / mark).is_file() for mark in _ZARR_MARKS))


def _kind_by_name(path: Path) -> str | None:
    return next((kind for kind, pattern in _BY_NAME.items() if re.search(pattern, path.name.lower())), None)


def _kind(path: Path) -> str:
    if _is_zarr(path):
        return "h5ad"
    if path.exists() and not path.is_file():
        return "table"  # a pipe cannot be looked into
    start, kind = first_bytes(path), _kind_by_name(path)
    for pattern, way_out in _WAY_OUT.items():
        if found := re.search(pattern, path.name.lower()):
            raise ValueError(f"{path.name} is a {found[0]} file, which widesift does not read; {way_out}")
    # Instruments and sequencing services export tab-separated text under the name .xls.
    if path.suffix.lower() == ".xls" and not start.startswith(_WORKBOOK_STARTS):
        return "table"
    return kind or next((k for k, pattern in _BY_CONTENT.items() if re.match(pattern, start)), "table")


def _locate(path: Path) -> Path:
    """Return the file that a folder or a PLINK prefix stands for."""
    if not path.is_dir() or _is_zarr(path):
        bed = Path(f"{path}.bed")
        return bed if not path.exists() and bed.exists() else path
    files = sorted(
        f for f in path.iterdir() if (f.is_file() or _is_zarr(f)) and not f.name.startswith((".", "~$"))
    )
    files = [f for f in files if f.suffix.lower() not in (".bim", ".fam", ".csi", ".tbi", ".idx")]
    # A table beside a matrix format is its sample sheet.
    tables = [f for f in files if _kind_by_name(f) in ("workbook", "parquet") or _TABLE.search(f.name)]
    found = [f for f in files if _kind_by_name(f) not in (None, "workbook", "parquet")] or tables
    if not found:
        raise ValueError(f"the folder {path} holds no data file that widesift reads; name the file itself")
    if len(found) > 1:
        raise ValueError(
            f"the folder {path} holds several files that could be the data "
            f"({listing(f.name for f in found)}); name one of them"
        )
    return found[0]
