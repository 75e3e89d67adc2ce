"""Read the genotype calls or dosages of a VCF or BCF file as counts of each alternate allele."""

import os
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from widesift._objects import COUNTED_ALLELE, OTHER_ALLELE
from widesift._types import Array
from widesift.io.formats.matrix_file import MatrixFile
from widesift.io.formats.support import damaged, library_errors, require, text_column
from widesift.io.limits import check_size

FIELDS = ("GT", "DS")
# A column of `features`: the copies that each of a site's calls has room for, or nothing if they differ.
PLOIDY = "ploidy"

_KIND = "a VCF or BCF file"
_COLUMNS = ("name", "chromosome", "position", "id", "filter", OTHER_ALLELE, COUNTED_ALLELE, PLOIDY)
# htslib's codes for an allele that was not called, and for the padding of a call of lower ploidy.
_UNCALLED, _PADDING = -1, -2
_ANY_ALLELE = ("<NON_REF>", "<*>")
# The calls read between two looks at the memory, and the bytes that a site's annotation takes.
_CHUNK_CALLS, _SITE_BYTES = 2_000_000, 500
_BGZF_START = b"\x1f\x8b\x08\x04"
_BGZF_END = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")


def read_vcf(path: Path, field: str | None = None) -> MatrixFile:
    """Read one feature for each alternate allele. A haploid call counts twice, as in PLINK.

    A site gives `field` if it has it, and otherwise the first of `FIELDS` that it has.
    """
    if field not in (None, "X", *FIELDS):
        raise ValueError(f"--layer chooses the calls GT or the dosages DS of {path.name}, not {field!r}")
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
        n, alleles = len(samples), _alleles(reader, FIELDS[::-1] if field == "DS" else FIELDS)
        while True:
            with library_errors(path, _KIND):
                chunk = list(islice(alleles, 1 + _CHUNK_CALLS // (n + _SITE_BYTES)))
            if not chunk:
                break
            sites += [site for site, _ in chunk]
            blocks.append(np.array([counts for _, counts in chunk]))
            check_size(path.name, n, len(sites), ((4 + blocks[-1].itemsize) * n + _SITE_BYTES) * len(sites))
    if not sites:
        raise ValueError(f"{path.name} holds no genotype calls; use a VCF file with the field GT or DS")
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


def _alleles(reader: Any, fields: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Array]]:
    """Yield the annotation and the counts of each alternate allele."""
    for site in _sites(reader):
        present = site.FORMAT
        if (field := next((name for name in fields if name in present), None)) is None:
            continue
        alternates = [(k, allele) for k, allele in enumerate(site.ALT, 1) if allele not in _ANY_ALLELE]
        # A site at which this batch has only the reference may still be one of a model's features.
        alternates = alternates or [(len(site.ALT) + 1, ".")]
        calls, ploidy = _calls(site) if "GT" in present else (None, np.array([2]))
        kinds = set(np.flatnonzero(np.bincount(ploidy)).tolist())
        room = {max(kind, 2) for kind in kinds if kind} or {2}
        copies = str(room.pop()) if len(room) == 1 else ""
        for k, allele in alternates:
            if field == "DS" or calls is None:
                counts = _dosages(site, k)
            else:
                counts = (calls == k).sum(axis=1, dtype=np.int8)
                counts[(calls == _UNCALLED).any(axis=1) | (ploidy == 0)] = _UNCALLED
            if 1 in kinds:
                counts[(ploidy == 1) & (counts > 0) & (counts <= 1)] *= 2
            is_named = site.ID and len(alternates) == 1
            name = site.ID if is_named else f"{site.CHROM}:{site.POS}:{site.REF}:{allele}"
            where = (name, site.CHROM, str(site.POS), site.ID or "", site.FILTER or "PASS")
            yield (*where, site.REF, allele, copies), counts


def _calls(site: Any) -> tuple[Array, Array]:
    """Return each sample's alleles, and how many it has."""
    calls = site.genotype.array()[:, :-1]  # the last column is the phase
    if calls.max() > len(site.ALT):
        raise ValueError(f"a call at {site.CHROM}:{site.POS} names an allele that the site lacks")
    return calls, np.count_nonzero(calls != _PADDING, axis=1)


def _dosages(site: Any, allele: int) -> Array:
    """Return each sample's expected copies of that alternate allele, counting from 1."""
    dosages = site.format("DS")
    if dosages.dtype.kind not in "if":
        raise ValueError("its header does not declare DS as a Float")
    if allele > len(site.ALT):
        return np.where(dosages[:, 0] >= 0, np.float32(0), np.float32(np.nan))
    if allele > dosages.shape[1]:
        raise ValueError(f"DS at {site.CHROM}:{site.POS} lacks a value for each alternate allele")
    return np.where(dosages[:, allele - 1] >= 0, dosages[:, allele - 1], np.nan).astype(np.float32)
