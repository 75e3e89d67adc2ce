"""Read a PLINK 1 file set: .bed, .bim and .fam."""

from pathlib import Path

import numpy as np
import pandas as pd

from widesift.io.assay import COUNTED_ALLELE, OTHER_ALLELE, Assay
from widesift.io.formats.support import damaged, library_errors, require
from widesift.io.grid import Texts
from widesift.io.limits import check_size, check_unpacked_size

_FAM = ("FID", "IID", "father", "mother", "sex", "phenotype")
_BIM = ("chromosome", "id", "centimorgans", "position", COUNTED_ALLELE, OTHER_ALLELE)
_MAGIC = b"\x6c\x1b\x01"
_KIND = "a PLINK genotype file"


def read_plink(path: Path) -> Assay:
    """Read the counts of allele 1, given any of the three files."""
    bed, bim, fam = (path.with_suffix(suffix) for suffix in (".bed", ".bim", ".fam"))
    if absent := [file.name for file in (bed, bim, fam) if not file.is_file()]:
        raise ValueError(
            f"{path.name} needs {' and '.join(absent)} beside it; keep PLINK's three files together"
        )
    bed_reader = require("bed_reader", "bed-reader", path)
    with bed.open("rb") as stream:
        if stream.read(3) != _MAGIC:
            raise damaged(bed, _KIND, "it does not start as the output of plink --make-bed does")
    # Each byte holds four calls, which become four bytes each.
    check_size(bed.name, 0, 0, 16 * bed.stat().st_size)
    samples, features = _read_columns(fam, _FAM), _read_columns(bim, _BIM)
    n, p = len(samples["IID"]), len(features["id"])
    check_size(bed.name, n, p, 0)
    if (size := bed.stat().st_size) != (expected := len(_MAGIC) + p * -(-n // 4)):
        raise ValueError(
            f"{bed.name} has {size:,} bytes, but the {n:,} samples of {fam.name} and the {p:,} sites of "
            f"{bim.name} need {expected:,}; copy all three files again, and filter them only with PLINK"
        )
    with library_errors(bed, _KIND), bed_reader.open_bed(bed, iid_count=n, sid_count=p) as reader:
        values = reader.read(dtype="float32")

    sites = features.pop("id")
    unnamed = sites == "."
    where = (features[key][unnamed] for key in ("chromosome", "position", OTHER_ALLELE, COUNTED_ALLELE))
    sites[unnamed] = list(map(":".join, zip(*where, strict=True)))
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
    return Assay(bed.name, values, names.tolist(), sites.tolist(), samples, features, notes=tuple(notes))


def _read_columns(path: Path, names: tuple[str, ...]) -> dict[str, Texts]:
    check_unpacked_size(path)
    kind = f"a PLINK {path.suffix} file"
    with library_errors(path, kind):
        table = pd.read_csv(path, sep=r"\s+", header=None, dtype=object, na_filter=False).to_numpy(copy=True)
    if table.shape[1] < len(names) or "" in table[:, len(names) - 1]:
        raise damaged(path, kind, f"a line has fewer than {len(names)} fields")
    return dict(zip(names, table.T, strict=False))
