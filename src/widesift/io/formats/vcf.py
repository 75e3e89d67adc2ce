"""Read the genotype calls of a VCF or BCF file as counts of each alternate allele."""

import os
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from widesift._types import Array
from widesift.io.formats.matrix_file import MatrixFile
from widesift.io.formats.support import damaged, library_errors, require, text_column
from widesift.io.limits import check_size
from widesift.matrix.table import COUNTED_ALLELE, OTHER_ALLELE

_KIND = "a VCF or BCF file"
_COLUMNS = ("name", "chromosome", "position", "id", "filter", OTHER_ALLELE, COUNTED_ALLELE)
# htslib's codes for an allele that was not called, and for the padding of a call of lower ploidy.
_UNCALLED, _PADDING = -1, -2
_ANY_ALLELE = ("<NON_REF>", "<*>")
# The calls read between two looks at the memory, and the bytes that a site's annotation takes.
_CHUNK_CALLS, _SITE_BYTES = 2_000_000, 500
_BGZF_START = b"\x1f\x8b\x08\x04"
_BGZF_END = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")


def read_vcf(path: Path) -> MatrixFile:
    """Read one feature for each alternate allele. A haploid call counts twice, as in PLINK."""
    cyvcf2 = require("cyvcf2", "cyvcf2", path)
    cyvcf2.cyvcf2.set_htslib_log_level(0)
    _check_end(path)
    with library_errors(path, _KIND):
        # An absolute path, because htslib would take some relative ones for addresses.
        reader = cyvcf2.VCF(str(path.absolute()))
    sites: list[tuple[str, ...]] = []
    blocks: list[Array] = []
    with closing(reader):
        with library_errors(path, _KIND):
            samples = text_column(reader.samples).tolist()
        if not samples:
            raise ValueError(f"{path.name} lists sites but no samples; use a VCF file with genotypes")
        n, alleles = len(samples), _alleles(reader)
        while True:
            with library_errors(path, _KIND):
                chunk = list(islice(alleles, 1 + _CHUNK_CALLS // (n + _SITE_BYTES)))
            if not chunk:
                break
            sites += [site for site, _ in chunk]
            blocks.append(np.array([counts for _, counts in chunk]))
            check_size(path.name, n, len(sites), (5 * n + _SITE_BYTES) * len(sites))
    if not sites:
        raise ValueError(f"{path.name} holds no genotype calls; use a VCF file with the field GT")
    values = np.concatenate(blocks, dtype=np.float32)
    values[values == _UNCALLED] = np.nan
    features = dict(zip(_COLUMNS, map(text_column, zip(*sites, strict=True)), strict=True))
    notes = []
    if failed := np.count_nonzero(features["filter"] != "PASS"):
        notes.append(
            f"{failed:,} of {len(sites):,} features are at sites that failed a FILTER; they are kept."
        )
    names = features.pop("name").tolist()
    return MatrixFile(path.name, values.T, samples, names, {}, features, notes=tuple(notes))


def _check_end(path: Path) -> None:
    """Refuse a bgzip file that was cut between two blocks, which would read as a shorter one."""
    with path.open("rb") as stream:
        start = stream.read(14)
        if start.startswith(_BGZF_START) and start.endswith(b"BC"):
            stream.seek(-min(len(_BGZF_END), path.stat().st_size), os.SEEK_END)
            if stream.read() != _BGZF_END:
                raise damaged(path, _KIND, "it was cut short")


def _sites(reader: Any) -> Iterator[Any]:
    """Yield the records, and say where a fault lies, which htslib does not."""
    place = "the header"
    try:
        for site in reader:
            place = f"{site.CHROM}:{site.POS}"
            yield site
    except Exception:
        raise ValueError(f"the line after {place} is blank, cut short or malformed") from None


def _alleles(reader: Any) -> Iterator[tuple[tuple[str, ...], Array]]:
    """Yield the annotation and the counts of each alternate allele."""
    for site in _sites(reader):
        if "GT" not in site.FORMAT:
            continue
        calls = site.genotype.array()[:, :-1]  # the last column is the phase
        if calls.max() > len(site.ALT):
            raise ValueError(f"a call at {site.CHROM}:{site.POS} names an allele that the site lacks")
        ploidy = np.count_nonzero(calls != _PADDING, axis=1)
        missing = (calls == _UNCALLED).any(axis=1) | (ploidy == 0)
        alternates = [(k, allele) for k, allele in enumerate(site.ALT, 1) if allele not in _ANY_ALLELE]
        # A named site at which this batch has only the reference may still be one of a model's features.
        if site.ID and not alternates:
            alternates = [(len(site.ALT) + 1, ".")]
        for k, allele in alternates:
            counts = (calls == k).sum(axis=1, dtype=np.int8)
            counts[ploidy == 1] *= 2
            counts[missing] = _UNCALLED
            is_named = site.ID and len(alternates) == 1
            name = site.ID if is_named else f"{site.CHROM}:{site.POS}:{site.REF}:{allele}"
            about = (name, site.CHROM, str(site.POS), site.ID or "", site.FILTER or "PASS", site.REF, allele)
            yield about, counts
