"""Make new genotypes count the same alleles as the training data did."""

from collections.abc import Sequence

import numpy as np

from widesift._messages import listing, quote
from widesift._types import Array, Floats, Mask

Alleles = tuple[str, str]

# PLINK writes 0, and VCF a dot, for an allele that no sample of the file carries.
_UNSEEN = frozenset({"0", ".", ""})
_COMPLEMENT = str.maketrans("ACGT", "TGCA")
# With fewer calls, the standard error of an allele frequency can pass 0.08.
_FEWEST_CALLS = 20
# Sites of known strand that it takes to show how the batch's population, or its strand, differs.
_FEWEST_REFERENCES = 5
# How far a frequency may move for innocent reasons: at least, and when too few sites show how far.
_LEAST_DRIFT, _UNKNOWN_DRIFT = 0.15, 0.4
# An ambiguous site must lie this many times further off than any innocent one.
_MARGIN = 1.5


def _same(first: Alleles, second: Alleles) -> bool:
    return all(a == b or not a or not b for a, b in zip(first, second, strict=True))


def _other_strand(allele: str) -> str:
    return allele.translate(_COMPLEMENT)[::-1]


def _relation(trained: Alleles, new: Alleles) -> tuple[bool, bool] | None:
    """Return whether the new alleles are swapped and on the other strand, or None if they are others."""
    for flipped, (a, b) in ((False, new), (True, (_other_strand(new[0]), _other_strand(new[1])))):
        for swapped, pair in ((False, (a, b)), (True, (b, a))):
            if _same(trained, pair):
                return swapped, flipped
    return None


def _pairs(counted: Sequence[str] | Array, other: Sequence[str] | Array) -> list[Alleles]:
    return list(map(_plain, zip(counted, other, strict=True)))


def _plain(pair: Alleles) -> Alleles:
    """Spell alleles without the bases that a longer allele at their site adds to both."""
    a, b = ("" if allele in _UNSEEN else str(allele).upper() for allele in pair)
    while len(a) > 1 < len(b) and a[-1] == b[-1] in "ACGT":
        a, b = a[:-1], b[:-1]
    return a, b


def likeness(trained: Alleles, new: Alleles, *, lists_all: bool) -> int:
    """How surely two pairs of alleles are one variant, from 0 for not at all.

    A file that `lists_all` has the reference second, and no sample with an allele that it does not list.
    """
    trained, new = _plain(trained), _plain(new)
    if (relation := _relation(trained, new)) is None:
        return int(lists_all and trained[1] == new[1])
    swapped, flipped = relation
    return 2 + (not swapped) + 2 * (not flipped) + 4 * all(new)


def without_unlisted(trained: Sequence[Alleles], counted: Array, other: Array, values: Array) -> Array:
    """Where a VCF file lists other alternate alleles than the trained one, count that one: as zero."""
    new = zip(counted, other, strict=True)
    unlisted = np.array(
        [likeness(*pair, lists_all=True) == 1 for pair in zip(trained, new, strict=True)], bool
    )
    values[:, unlisted] *= 0
    return np.where(unlisted, ".", counted)


def _frequency_verdicts(values: Floats, trained: Floats, ambiguous: Mask) -> tuple[Mask, Mask]:
    """Return the sites whose frequency fits only the same strand, and those that fit only the other.

    A model's sites are the ones that differ between classes, so a batch from one class is far from the
    training frequency by nature. The sites of known strand measure how far.
    """
    calls = np.count_nonzero(~np.isnan(values), axis=0)
    frequency = np.nansum(values, axis=0) / np.maximum(calls, 1)
    telling = (calls >= _FEWEST_CALLS) & np.isfinite(trained)
    as_is, turned = np.abs(frequency - trained), np.abs(1 - frequency - trained)
    references = as_is[telling & ~ambiguous]
    drift = references.max(initial=_LEAST_DRIFT if len(references) >= _FEWEST_REFERENCES else _UNKNOWN_DRIFT)
    return (
        telling & (as_is <= drift) & (turned > _MARGIN * drift),
        telling & (turned <= drift) & (as_is > _MARGIN * drift),
    )


def align_alleles(
    names: Sequence[str],
    trained_counted: Sequence[str] | Array,
    trained_other: Sequence[str] | Array,
    trained_frequency: Sequence[float] | Array,
    counted: Sequence[str] | Array,
    other: Sequence[str] | Array,
    values: Array,
    ploidy: Floats | None = None,
) -> tuple[Floats, list[str]]:
    """Return `values` as counts of the alleles that training counted, and notes on what was changed.

    `values` is (samples, sites), from 0 to `ploidy` or NaN, and every other argument has one entry a site.
    `trained_frequency` is that of the counted allele, from 0 to 1. `ploidy` is 2 by default, and NaN at a
    site where it varies.
    """
    trained, new = _pairs(trained_counted, trained_other), _pairs(counted, other)
    relations = list(map(_relation, trained, new))
    if foreign := [j for j, relation in enumerate(relations) if relation is None]:
        j = foreign[0]
        raise ValueError(
            f"{len(foreign):,} of the model's {len(names):,} sites have other alleles in the new file "
            f"(first: {quote(names[j])} is {quote(f'{counted[j]}/{other[j]}')}, and was "
            f"{quote(f'{trained_counted[j]}/{trained_other[j]}')} in training); "
            "use the same genome build and allele coding as the training data"
        )
    swapped, flipped = np.array(relations, dtype=bool).reshape(-1, 2).T
    aligned = np.array(values, dtype=np.float64)
    copies = np.full(len(names), 2.0) if ploidy is None else ploidy

    def count_the_other(sites: Mask) -> None:
        if len(mixed := np.flatnonzero(sites & np.isnan(copies))):
            raise ValueError(
                f"{quote(names[mixed[0]])} counts the other allele than in training, and its calls differ in "
                "ploidy; give the file the same reference alleles, as bcftools norm --check-ref s does"
            )
        aligned[:, sites] = copies[sites] - aligned[:, sites]

    count_the_other(swapped)

    ambiguous = np.array([len(a) == 1 and a == _other_strand(b) for a, b in trained], dtype=bool)
    stays, turns = _frequency_verdicts(aligned / copies, np.asarray(trained_frequency, np.float64), ambiguous)
    stays, turns = stays & ambiguous, turns & ambiguous
    undecided = ambiguous & ~stays & ~turns
    strands = flipped[~ambiguous & np.array([any(pair) for pair in new], dtype=bool)]
    if not strands.any():
        treatment = "taken as written, since no other site shows a change of strand"
    elif strands.all() and len(strands) >= _FEWEST_REFERENCES:
        treatment = "taken to be on the other strand, as all other sites are"
        count_the_other(undecided)
    else:
        treatment = "treated as missing, since only some other sites changed strand"
        aligned[:, undecided] = np.nan
    count_the_other(turns)

    findings = {
        "Aligned sites whose two alleles are swapped": swapped,
        "Aligned sites that are on the other strand": flipped,
        "A/T or C/G sites whose allele frequency confirms the strand": stays,
        "A/T or C/G sites aligned because their allele frequency shows the other strand": turns,
        f"A/T or C/G sites whose allele frequency cannot tell the strand, {treatment}": undecided,
    }
    return aligned, [
        f"{finding}: {listing(names[j] for j in np.flatnonzero(sites).tolist())}."
        for finding, sites in findings.items()
        if sites.any()
    ]
