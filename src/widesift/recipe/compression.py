"""Tall folds as square ones: least squares sees the rows only through their Gram matrix.

The Gram matrix loses digits that a certificate may need, so a final fit uses it only when vectors over
all the rows would not fit in memory, and then adds the possible error to its gap.
"""

from collections.abc import Sequence

import numpy as np
from scipy.linalg.lapack import dpstrf

from widesift._runtime.memory import budget
from widesift._runtime.threads import parallel_map
from widesift._types import Floats, Index
from widesift.matrix.base import Matrix
from widesift.matrix.design import COMPRESSION_ROUNDING, Design
from widesift.matrix.rows import Rows
from widesift.matrix.spilling import on_disk

# Compression pays when there are this many rows a column, and in all.
ROWS_PER_COLUMN, FEWEST_ROWS = 3, 500
# The stored values in a row up to which a Gram matrix costs less than the passes of a tuning path, when it
# serves one fold. Sparse products run far below the speed of dense ones.
WIDEST_DENSE, WIDEST_SPARSE = 1_200, 300
MOST_COLUMNS = 4_000
# About this many Gram matrices exist at once when all the folds are factored in memory.
GRAM_COPIES = 20


def compress(designs: Sequence[Design], classes: Index) -> list[Design]:
    """Each design, on as many rows as it has columns if that saves time."""
    matrix = designs[0].matrix
    # Folds share sums over the same values, and so cannot if each imputes its own.
    may_share = (
        all(design.matrix is matrix for design in designs)
        and _worthwhile(designs[0], len(designs) - 1)
        and not _short_of_memory(designs[0])
    )
    parts = _disjoint_parts([design.rows for design in designs]) if may_share else []
    moments = matrix.moments(parts) if parts else []
    if not parts or not all(each.complete.all() for each in moments):

        def alone(design: Design) -> Design:
            if not _worthwhile(design, 1):
                return design
            return _factored(
                design, classes, *_sums(design.matrix, design.rows, design.moments.mean, classes)
            )

        return list(map(alone, designs)) if _short_of_memory(designs[0]) else parallel_map(alone, designs)
    sums = parallel_map(lambda k: _sums(matrix, parts[k], moments[k].mean, classes), range(len(parts)))

    def add_up(design: Design) -> Design:
        # Adding the parts that a fold has, not subtracting the one it lacks, keeps that one out exactly.
        gram, cross = np.zeros_like(sums[0][0]), np.zeros_like(sums[0][1])
        for rows, own, (G, C) in zip(parts, moments, sums, strict=True):
            if design.rows.weights[rows.index[0]] > 0:
                shift = own.mean - design.moments.mean
                gram += G + np.outer(rows.total * shift, shift)
                cross += C + np.outer(shift, np.bincount(classes, rows.weights))
        return _factored(design, classes, gram, cross)

    return parallel_map(add_up, designs)


def _worthwhile(design: Design, folds_served: int) -> bool:
    (n, p), per_row = design.shape, design.matrix.stored / design.matrix.shape[0]
    cheap = p <= WIDEST_DENSE * max(folds_served, 1) or (per_row < p and per_row <= WIDEST_SPARSE)
    return (
        (cheap or design.matrix.streamed or design.matrix.on_gpu)
        and 0 < p <= MOST_COLUMNS
        and n >= max(ROWS_PER_COLUMN * p, FEWEST_ROWS)
    )


def _short_of_memory(design: Design) -> bool:
    """Whether to factor one fold at a time, and keep the factors on disk."""
    return design.matrix.streamed or GRAM_COPIES * 8 * design.shape[1] ** 2 > budget()


def _disjoint_parts(folds: Sequence[Rows]) -> list[Rows]:
    """Sets of rows of which each fold is a union, if there are about as few as there are folds."""
    weights = np.max([rows.weights for rows in folds], axis=0)
    if len(folds) > 60 or not all(np.array_equal(rows.kept, weights[rows.selector]) for rows in folds):
        return []
    pattern = sum((rows.weights > 0).astype(np.int64) << k for k, rows in enumerate(folds))
    patterns = np.setdiff1d(pattern, [0])
    return [Rows(weights * (pattern == each)) for each in patterns] if len(patterns) <= len(folds) + 1 else []


def _sums(matrix: Matrix, rows: Rows, mean: Floats, classes: Index) -> tuple[Floats, Floats]:
    """The centred columns' products with each other, and their sums by class."""
    indicators = classes[rows.selector] == np.arange(classes.max() + 1)[:, None]
    return matrix.gram(rows, mean, matrix.shape[1], indicators if rows.unit else indicators * rows.root)


def _factored(design: Design, classes: Index, gram: Floats, cross: Floats) -> Design:
    counts = np.bincount(classes, design.rows.weights)
    whole = np.block([[gram, cross], [cross.T, np.diag(counts)]])
    lengths = np.concatenate([design.moments.sd * np.sqrt(design.n), np.sqrt(counts)])
    unit = (lengths > 0) / np.where(lengths > 0, lengths, 1.0)
    whole *= unit
    whole *= unit[:, None]
    if design.matrix.on_gpu:  # which has no pivoted Cholesky
        values, vectors = design.matrix.eigh(whole)
        kept = values > COMPRESSION_ROUNDING
        factor = vectors.T[kept] * np.sqrt(values[kept, None])
    else:
        upper, pivots, rank, _ = dpstrf(whole.T, tol=COMPRESSION_ROUNDING, overwrite_a=True)
        factor = np.triu(upper[:rank]).take(pivots.argsort(), axis=1)
    factor *= lengths
    p = design.shape[1]
    keep = on_disk if _short_of_memory(design) else np.ascontiguousarray
    return design.compressed(keep(factor[:, :p]), factor[:, p:].copy())
