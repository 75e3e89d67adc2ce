"""Find the samples that are copies or near copies of each other, in time nearly linear in their number."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from widesift._runtime.threads import parallel_map, spans
from widesift._types import Array, Index, Mask
from widesift.matrix import Matrix, Rows

# Distances over this many columns are right to about 3%. They are the most variable of the columns that
# are looked at, because the faintest of counts differ as much between copies as between subjects.
COLUMNS, LOOKED_AT = 512, 1024
# Many rows are projected on fewer axes: as many as make this many cells, but at least this many.
SKETCH_CELLS, FEWEST_AXES = 1 << 21, 32
# A standardised value counts as at most this, so that one wild cell does not decide a distance.
CLIP = 3.0
# Near copies are nearer to each other than this share of the way to any other sample. In d dimensions
# chance does that to one sample in 2^d.
NEAR = 0.5
# Where most samples have neighbours that are even this near, the study was replicated, and those count too.
# So small a gap tells only in many dimensions, where it is wider than the spread of the next so many.
REPLICATED, PLATEAU = 0.8, 6
# That other sample must differ as much as independent samples do in this many columns. Where it is nearer,
# the data is so narrow or so discrete that close neighbours are natural.
FEWEST_DIMENSIONS = 8
# A larger set, or one that is more than this share of its class, is a kind of sample and not one sample.
MOST_COPIES, CLASS_SHARE = 20, 1 / 3
# Equal rows are copies if chance would make any such pair in fewer than this share of data sets.
CHANCE = 0.01
# Up to this many rows are all compared. Of more, so many are tried first: if none of them has a near copy,
# then those that have are under about 1%, and can move an error by no more.
ALL_PAIRS, PROBES = 1024, 256
# Otherwise rows are compared within the leaves of random trees. A tree may part a pair, so trees are grown
# until one joins fewer than this share of the rows, and at most so many.
LEAF, SETTLED, MOST_TREES = 512, 0.002, 24


def find_copies(matrix: Matrix, rows: Rows, classes: Index) -> Index:
    """A code for each of `rows`, which its copies share. `classes` are those of the same rows."""
    generator = np.random.default_rng(0)
    points = _sketch(matrix, rows, generator)
    patterns = pd.factorize(np.einsum("ij,j->i", points, generator.standard_normal(points.shape[1])))[0]
    _, first, counts = np.unique(patterns, return_index=True, return_counts=True)
    if len(first) == len(points):
        return _near_copies(points, classes, generator)
    codes = _near_copies(points[first], classes[first], generator)[patterns]
    is_natural = (counts > 1) & ~_is_improbable(points, first)
    return np.where(is_natural[patterns], len(first) + np.arange(len(codes)), codes)


def _sketch(matrix: Matrix, rows: Rows, generator: np.random.Generator) -> Array:
    """A point for each row, whose distances are those of some standardised columns."""
    p = matrix.shape[1]
    # Most sparse columns are nearly empty, so all are looked at, unless that takes a pass over a disk.
    if p > LOOKED_AT and (matrix.streamed or not matrix.is_sparse):
        matrix = matrix.take(np.sort(generator.choice(p, LOOKED_AT, replace=False)))
    (moments,) = matrix.moments([rows])
    varying = (np.isfinite(moments.sd) & (moments.sd > 0)).nonzero()[0]
    chosen = np.sort(varying[np.argsort(-moments.sd[varying], kind="stable")[:COLUMNS]])
    if len(chosen) == 0:
        return np.zeros((len(rows), 1), np.float32)
    matrix, mean, scale = matrix.take(chosen), moments.mean[chosen], 1 / moments.sd[chosen]
    axes = max(FEWEST_AXES, SKETCH_CELLS // len(rows))
    if len(chosen) <= axes:
        return np.asarray((matrix.centred(rows.selector, mean) * scale).clip(-CLIP, CLIP), np.float32)
    projection, columns = np.zeros((len(chosen), axes)), np.arange(len(chosen))
    projection[columns, columns % axes] = scale * generator.choice([-1, 1], len(chosen))
    return np.asarray(matrix.times(rows, mean, projection), np.float32)


def _is_improbable(points: Array, which: Index) -> Mask:
    """Whether each of those rows has values so uncommon that chance would not give them twice."""
    n, log_chance = len(points), np.zeros(len(which))
    for column in points.T:
        codes = pd.factorize(column)[0]
        log_chance += np.log(np.bincount(codes)[codes[which]] / n)
        if (improbable := log_chance < np.log(CHANCE / n**2)).all():
            break
    return np.asarray(improbable)


def _near_copies(points: Array, classes: Index, generator: np.random.Generator) -> Index:
    n, codes = len(points), np.arange(len(points))
    most = np.minimum(MOST_COPIES, (CLASS_SHARE * np.bincount(classes) + 1e-9).astype(np.intp))[classes]
    if n <= ALL_PAIRS:
        squares = _squared_distances(points, points)
        nearest = _least(squares)
        return _joined(codes, _pairs(squares, _reach(nearest, most, _nearness(nearest, most))))
    probes = generator.choice(n, PROBES, replace=False)
    parts = [_least(_squared_distances(points[probes], points[span])) for span in spans(n, 4 * ALL_PAIRS)]
    nearest = _least(np.hstack(parts))
    near = _nearness(nearest, most[probes])
    if not _reach(nearest, most[probes], near).any():
        return codes

    def pairs_in(leaf: Index) -> Index:
        squares = _squared_distances(points[leaf], points[leaf])
        return leaf[_pairs(squares, _reach(_least(squares), most[leaf], near))]

    for _ in range(MOST_TREES):
        pairs = np.hstack(parallel_map(pairs_in, _leaves(points, np.arange(n), generator)))
        before, codes = codes.max(), _joined(codes, pairs)
        if before - codes.max() < SETTLED * n:
            break
    return codes


def _leaves(points: Array, rows: Index, generator: np.random.Generator) -> Iterator[Index]:
    """Halve the rows along random directions until each part is small."""
    if len(rows) <= LEAF:
        yield rows
        return
    along = points[rows] @ generator.standard_normal(points.shape[1], np.float32)
    for half in np.split(rows[along.argpartition(len(rows) // 2)], [len(rows) // 2]):
        yield from _leaves(points, half, generator)


def _squared_distances(some: Array, others: Array) -> Array:
    squares: Array = (-2 * some) @ others.T
    squares += np.einsum("ij,ij->i", others, others)
    squares += np.einsum("ij,ij->i", some, some)[:, None]
    return squares


def _least(squares: Array) -> Array:
    """The first few of each row, in order. The very first is the point itself."""
    count = MOST_COPIES + 1 + PLATEAU
    if squares.shape[1] > 4 * count:
        squares = np.partition(squares, count, axis=1)[:, :count]
    return np.sort(squares, axis=1)[:, :count]


def _nearness(nearest: Array, most: Index) -> float:
    return REPLICATED if 2 * np.count_nonzero(_reach(nearest, most, REPLICATED)) > len(nearest) else NEAR


def _reach(nearest: Array, most: Index, near: float) -> Array:
    """The squared distance within which each point has its near copies, or zero if it has none."""
    sizes = np.arange(2, nearest.shape[1])
    last, beyond = nearest[:, 1:-1], nearest[:, 2:]
    further = nearest[:, np.minimum(sizes + PLATEAU, nearest.shape[1] - 1)]
    limit = beyond * (beyond / np.maximum(further, 1)).clip(NEAR**2, near**2)
    is_gap = (last < limit) & (beyond >= 2 * FEWEST_DIMENSIONS) & (sizes <= most[:, None])
    return np.asarray((limit * is_gap).max(axis=1, initial=0))


def _pairs(squares: Array, reach: Array) -> Index:
    """The pairs of points in which each is a near copy of the other, (2, pairs)."""
    found = reach.nonzero()[0]
    close = squares[np.ix_(found, found)] < np.minimum.outer(reach[found], reach[found])
    return found[np.array(np.triu(close, 1).nonzero())]


def _joined(codes: Index, pairs: Index) -> Index:
    """`codes`, with those of each pair of rows made the same."""
    if pairs.size == 0:
        return codes
    size = codes.max() + 1
    graph = sparse.coo_array((np.ones(pairs.shape[1], bool), tuple(codes[pairs])), shape=(size, size))
    return np.asarray(connected_components(graph, directed=False)[1][codes], dtype=np.intp)


def merge(codes: Index, others: Index) -> Index:
    """The finest groups that keep together all that either set of codes does."""
    leaders = np.empty(others.max() + 1, dtype=np.intp)
    leaders[others] = np.arange(len(others))
    return _joined(codes, np.array([np.arange(len(others)), leaders[others]]))
