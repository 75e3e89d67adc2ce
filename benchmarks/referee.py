"""The duality gap of any solver's path, in plain NumPy. Nothing here is shared with widesift."""

import numpy as np

from benchmarks.problems import Floats, Labels, Matrix


def scored_response(y: Labels) -> Floats:
    """Return the centred response with YᵀY = nI whose column k sets class k + 1 against the earlier ones."""
    columns = []
    for k in range(1, y.max() + 1):
        contrast = (y < k) / np.sum(y < k) - (y == k) / np.sum(y == k)
        columns.append(contrast / np.sqrt(np.mean(contrast**2)))
    return np.column_stack(columns)


class Referee:
    """Judge solutions of min ‖Y − ZB‖²/2n + alpha Σ‖B_j‖, where Z is X standardised with divisor n."""

    def __init__(self, X: Matrix, y: Labels) -> None:
        """Keep X as it is: Z is never formed, because it is dense."""
        self.X, self.Y = X, scored_response(y)
        self.mean = np.asarray(X.mean(axis=0)).ravel()
        if isinstance(X, np.ndarray):
            self.scale = X.std(axis=0)
        else:
            self.scale = np.sqrt(np.asarray(X.multiply(X).mean(axis=0)).ravel() - self.mean**2)

    def largest_correlation(self, R: Floats) -> float:
        """Return max ‖z_jᵀR‖ / n over all features."""
        products = self.X.T @ R - np.outer(self.mean, R.sum(axis=0))
        return float(np.max(np.linalg.norm(products, axis=1) / self.scale)) / len(R)

    def alphas(self, count: int, depth: float) -> Floats:
        """Return a geometric grid from alpha_max to alpha_max / depth."""
        alpha_max = self.largest_correlation(self.Y)
        return np.asarray(np.geomspace(alpha_max, alpha_max / depth, count))

    def gap(self, alpha: float, coef: Floats) -> float:
        """Return the gap of `coef`, (p, K − 1) in X's units, over the objective of the empty model."""
        n, q = self.Y.shape
        R = self.Y - (self.X @ coef - self.mean @ coef)
        primal = np.vdot(R, R) / (2 * n) + alpha * self.scale @ np.linalg.norm(coef, axis=1)
        s = min(1.0, alpha / self.largest_correlation(R))
        dual = (s * np.vdot(R, self.Y) - s**2 * np.vdot(R, R) / 2) / n
        return float((primal - dual) / (q / 2))

    def worst_gap(self, alphas: Floats, records: Floats) -> float:
        """Return the largest gap of a path, given as one record a non-zero: step, feature, column, value.

        A step with no record is the empty model, so a path that ends early has a large gap.
        """
        gaps = []
        for step, alpha in enumerate(alphas):
            _, features, columns, values = records[records[:, 0] == step].T
            coef = np.zeros((self.X.shape[1], self.Y.shape[1]))
            coef[features.astype(int), columns.astype(int)] = values
            gaps.append(self.gap(alpha, coef))
        return float(np.max(gaps))
