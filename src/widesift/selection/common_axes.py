"""One frame for the discriminant axes of several fits."""

from collections.abc import Sequence

import numpy as np

from widesift._types import Floats


def align(variates: Sequence[Floats], centroids: Sequence[Floats]) -> tuple[Floats, Floats]:
    """The fits' variates, stacked, and their mean class centroids, in one frame.

    Each fit is turned, scaled and shifted to bring its training centroids (NaN for a class that it lacked)
    near those of a typical fit. Held-out labels play no part, so no separation is added.
    """
    seen = [~np.isnan(points[:, 0]) for points in centroids]
    ranks = [np.linalg.matrix_rank(np.nan_to_num(points)) for points in centroids]
    spreads = [np.nansum(points**2) for points in centroids]
    # Of the fits with the most axes, the one of middle spread: a perfect separation has a vast scale.
    fullest = sorted(np.equal(ranks, max(ranks)).nonzero()[0].tolist(), key=spreads.__getitem__)
    typical = fullest[(len(fullest) - 1) // 2]

    moved, total, count = [], np.zeros_like(centroids[0]), np.zeros(len(centroids[0]))
    for values, points, own in zip(variates, centroids, seen, strict=True):
        shared = own & seen[typical]
        source, target = points[shared], centroids[typical][shared]
        if shared.sum() > 1 and np.ptp(source, axis=0).any():
            origin, centre = source.mean(axis=0), target.mean(axis=0)
            left, agreement, right = np.linalg.svd((source - origin).T @ (target - centre))
            turn = left @ right * (agreement.sum() / np.square(source - origin).sum())
            values, points = (values - origin) @ turn + centre, (points - origin) @ turn + centre
            total[own] += points[own]
            count += own
        moved.append(values)
    return np.concatenate(moved), total / np.maximum(count, 1)[:, None]
