"""Tell a file's format, and find the data sets that a folder holds."""

import re
from collections.abc import Collection
from pathlib import Path

from widesift._messages import listing
from widesift.io.text.lines import first_bytes

_BY_NAME = {
    "workbook": r"\.(xls[xmb]?|ods)$",
    "parquet": r"\.(parquet|pq)$",
    "arrays": r"\.np[yz]$",
    "geo": r"series_matrix.*\.txt(\.gz)?$",
    "gct": r"\.gct(\.\w+)?$",
    "10x": r"\.mtx(\.gz)?$",
    "hdf5": r"\.(h5|hdf5)$",
    "h5ad": r"\.(h5ad|zarr)$",
    "r": r"\.(rds|rda|rdata)(\.gz)?$",
    "plink": r"\.(bed|bim|fam)$",
    "vcf": r"\.[vb]cf(\.b?gz)?$",
}
_BY_CONTENT = {
    "geo": rb'(\xef\xbb\xbf)?"?!(Series|Sample)_',
    "gct": rb"(\xef\xbb\xbf)?#1\.[23]\s",
    "vcf": rb"##fileformat=VCF",
    "hdf5": rb"\x89HDF",
    "parquet": rb"PAR1\x15",
}
# Formats that are not read: what each is, the ending of its name, how it starts, and how to convert it.
_UNREAD = [
    ("an ARFF", "arff", rb"(?i)(\s*%.*\n)*\s*@relation\s", "save it as CSV, in Weka or by scipy.io.arff"),
    (
        "a LIBSVM",
        "libsvm|svm|svmlight",
        rb"[-+]?[\d.]+( qid:\d+)?( \d+:[-+\d.eE]+){2}",
        "load it with sklearn.datasets.load_svmlight_file, and give X and y to an estimator",
    ),
    ("a MATLAB", "mat", rb"MATLAB \d", "save it as CSV with writetable, or load it with scipy.io.loadmat"),
    ("a BIOM", "biom", None, "convert it with biom convert --to-tsv"),
    ("a QIIME 2", "qz[av]", None, "run qiime tools export, and then biom convert --to-tsv"),
    ("a Loom, Seurat or MuData", "loom|h5seurat|h5mu", None, "save one assay as .h5ad"),
    ("a GCTX", "gctx", None, "convert it with cmapPy's gctx2gct"),
    ("a genotype", "pgen|pvar|psam|bgen|ped", None, "convert it with plink --make-bed"),
    ("an SPSS, Stata or SAS", "sav|dta|sas7bdat|xpt", None, "save it as CSV or Parquet"),
    ("a serialised", "json|pkl|pickle|feather|arrow|qs", None, "save it as CSV or Parquet"),
    ("a raw instrument", "cel|idat|rcc|fcs|mzml|mzxml|bam|cram|fastq|fq", None, "quantify it into a table"),
    ("a packed", r"tar|tgz|(h5ad|h5|zarr|bed|np[yz]|parquet|xlsx)\.(gz|zip)", None, "unpack it first"),
    ("a CLS", "cls", None, "it holds only labels, so give it with --labels and the .gct file as the data"),
]
_TABLE = re.compile(r"(?i)\.(csv|tsv|txt|tab|sf|results|counts?|htseq)(\.\w+)?$")
# Indexes, logs and second copies that tools write beside their results.
_BESIDE = re.compile(
    r"(?i)(\.|~\$|readme|manifest).*|.*\.(bim|fam|csi|tbi|idx|summary|log|md5)|abundance\.h5|.*SJ\.out\.tab"
)
_ZARR_MARKS = ("zarr.json", ".zgroup", ".zarray")
_WORKBOOK_STARTS = (b"PK", b"\xd0\xcf")


def file_kind(path: Path) -> str:
    """Return the name of the reader for a file, or refuse a format that none reads."""
    if store := _store_kind(path):
        return store
    if path.exists() and not path.is_file():
        return "table"  # a pipe cannot be looked into
    start, name = first_bytes(path), path.name.lower()
    for what, ending, content, way_out in _UNREAD:
        if re.search(rf"\.({ending})(\.gz)?$", name) or (content and re.match(content, start)):
            raise ValueError(f"{path.name} is {what} file, which widesift does not read; {way_out}")
    # Instruments and sequencing services export tab-separated text under the name .xls.
    if path.suffix.lower() == ".xls" and not start.startswith(_WORKBOOK_STARTS):
        return "table"
    by_content = (kind for kind, pattern in _BY_CONTENT.items() if re.match(pattern, start))
    return _kind_by_name(path) or next(by_content, "table")


def locate(path: Path) -> Path:
    """Return the one file that a folder or a PLINK prefix stands for."""
    if len(found := data_sets(path)) > 1:
        raise ValueError(
            f"the folder {path} holds several files that could be the data "
            f"({listing(f.name for f in found)}); name one of them"
        )
    return found[0]


def data_sets(path: Path, besides: Collection[Path] = ()) -> list[Path]:
    """Return the data files that a path stands for. `besides` have another role, as a sheet does."""
    path = path.expanduser()
    if not path.is_dir() or _store_kind(path):
        bed = Path(f"{path}.bed")
        return [bed if not path.exists() and bed.exists() else path]
    others = {other.expanduser().resolve() for other in besides}
    matrices, tables, folders = _contents(path, others)
    if len(folders) == 1 and not (matrices or tables):
        return data_sets(folders[0], besides)
    # A table beside a matrix format, or beside 10x folders, is their sample sheet.
    if not matrices and (not tables or sum(any(f.glob("*.mtx*")) for f in folders) > 1):
        matrices = [file for folder in folders for file in _data_within(folder, others)]
    if not (found := matrices or tables):
        raise ValueError(f"the folder {path} holds no data file that widesift reads; name the file itself")
    names = [str(file.relative_to(path)) for file in found]
    if twins := [name for name in names if "raw_" in name and name.replace("raw_", "filtered_") in names]:
        raise ValueError(
            f"the folder {path} holds {listing(twins, 1)} beside its filtered cells; name the filtered files"
        )
    return found


def _data_within(folder: Path, others: Collection[Path]) -> list[Path]:
    """Return the one data set of a sample's folder, if it has any."""
    matrices, tables, folders = _contents(folder, others)
    found = matrices or tables or [file for inner in folders for file in _data_within(inner, others)]
    if len(found) > 1:
        raise ValueError(
            f"the folder {folder} holds several files that could be the data "
            f"({listing(f.relative_to(folder) for f in found)}); name one for each sample, as in "
            f"{folder.parent / '*' / found[0].relative_to(folder)}"
        )
    return found


def _contents(folder: Path, others: Collection[Path]) -> tuple[list[Path], list[Path], list[Path]]:
    """Return a folder's files of matrix formats, its tables and its subfolders."""
    matrices, tables, folders = [], [], []
    for path in sorted(folder.iterdir()):
        if _BESIDE.fullmatch(path.name) or path.resolve() in others:
            continue
        kind = _store_kind(path) or _kind_by_name(path)
        if path.is_dir() and not _store_kind(path):
            folders.append(path)
        elif kind in ("workbook", "parquet", "r") or (kind is None and _TABLE.search(path.name)):
            tables.append(path)
        elif kind:
            matrices.append(path)
    return matrices, tables, folders


def _store_kind(path: Path) -> str | None:
    """The format of a folder that is one data set."""
    if not path.is_dir():
        return None
    if path.suffix == ".zarr" or any((path / mark).is_file() for mark in _ZARR_MARKS):
        return "h5ad"
    has_parts = any(f.is_dir() for f in path.glob("*=*")) or any(path.glob("part[-.]*.parquet"))
    return "parquet" if has_parts or _kind_by_name(path) == "parquet" else None


def _kind_by_name(path: Path) -> str | None:
    return next((kind for kind, pattern in _BY_NAME.items() if re.search(pattern, path.name.lower())), None)
