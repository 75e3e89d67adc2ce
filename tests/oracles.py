"""Answers computed from the definitions, in plain NumPy and SciPy, with nothing from widesift."""

import numpy as np
import pandas as pd
from scipy import sparse, stats


def responses(y):
    """The response matrix Y = ZΘ of Lemma 2."""
    _, codes, counts = np.unique(y, return_inverse=True, return_counts=True)
    n, K = len(codes), len(counts)
    theta = np.zeros((K, K - 1))
    for column in range(K - 1):
        before, after = counts[: column + 1].sum(), counts[: column + 2].sum()
        theta[: column + 1, column] = np.sqrt(n * counts[column + 1] / (before * after))
        theta[column + 1, column] = -np.sqrt(n * before / (counts[column + 1] * after))
    return theta[codes]


def imputed(X):
    """Dense float64, with each missing value at its column's mean."""
    X = np.array(X.toarray() if sparse.issparse(X) else X, dtype=float)
    missing = np.isnan(X)
    means = np.nansum(X, axis=0) / np.maximum((~missing).sum(axis=0), 1)
    return np.where(missing, means, X)


class Objective:
    """The penalised optimal scoring problem and its dual."""

    def __init__(self, X, y, *, ridge=0.0, penalty_weights=None, standardize=True):
        X = imputed(X)
        varies = np.ptp(X, axis=0) > 0
        self.scale = np.where(varies & standardize, X.std(axis=0), 1.0)
        self.X = np.where(varies, (X - X.mean(axis=0)) / self.scale, 0.0)
        self.Y = responses(y)
        self.ridge = ridge
        weights = np.ones(X.shape[1]) if penalty_weights is None else np.asarray(penalty_weights, float)
        self.penalised = weights > 0
        self.weights = weights[self.penalised]

    def _project(self, R):
        """Take out of R what the unpenalised columns explain."""
        free = self.X[:, ~self.penalised]
        return R - free @ np.linalg.lstsq(free, R, rcond=None)[0] if free.size else R

    def _correlations(self, R):
        return np.linalg.norm(self.X.T @ R, axis=1)[self.penalised] / len(R)

    @property
    def alpha_max(self):
        return (self._correlations(self._project(self.Y)) / self.weights).max()

    def gap(self, coef, alpha):
        """Primal minus dual, over the empty model's loss, for coefficients in X's units."""
        n, q = self.Y.shape
        B = coef * self.scale[:, None]
        R = self.Y - self.X @ B
        norms = np.linalg.norm(B, axis=1)[self.penalised]
        primal = np.vdot(R, R) / (2 * n) + alpha * (self.weights @ norms + self.ridge / 2 * norms @ norms)
        R = self._project(R)
        correlations = self._correlations(R)
        if self.ridge:
            excess = np.maximum(correlations - alpha * self.weights, 0)
            dual = (np.vdot(R, self.Y) - np.vdot(R, R) / 2) / n - excess @ excess / (2 * alpha * self.ridge)
        else:
            s = 1 / max(1.0, (correlations / (alpha * self.weights)).max())
            dual = (s * np.vdot(R, self.Y) - s * s * np.vdot(R, R) / 2) / n
        return (primal - dual) / (q / 2)


def assert_certified(path, X, y, tol=1e-6, **options):
    """Every solution on the path is within `tol`, and its reported gap is the true one."""
    objective = Objective(X, y, **options)
    gaps = np.array([objective.gap(path.coef(i), alpha) for i, alpha in enumerate(path.alphas)])
    assert gaps.max() <= tol + 1e-13
    assert path.gaps.max() <= tol
    np.testing.assert_allclose(path.gaps, gaps, rtol=0, atol=tol / 100)


def selected(coef):
    return np.flatnonzero(np.any(coef != 0, axis=1))


def pooled_covariance(Z, y):
    """Class means and the within-class covariance with divisor n − K."""
    classes, codes = np.unique(y, return_inverse=True)
    means = np.array([Z[codes == k].mean(axis=0) for k in range(len(classes))])
    within = Z - means[codes]
    return means, within.T @ within / (len(y) - len(classes))


def lda_scores(X, y, new, priors=None):
    """Classical linear discriminant scores of the rows `new`, log prior included."""
    means, covariance = pooled_covariance(X, y)
    directions = np.linalg.pinv(covariance, hermitian=True, rcond=1e-10) @ means.T
    if priors is None:
        priors = np.unique(y, return_counts=True)[1] / len(y)
    return new @ directions - np.einsum("kp,pk->k", means, directions) / 2 + np.log(priors)


def slices(values, n_slices):
    """Each value's level: right-closed quantile slices, with a level apart for a common value."""
    n = len(values)
    distinct, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    if len(distinct) <= n_slices:
        return codes
    ordered = np.sort(values)
    cuts = [ordered[(n * j + n_slices - 1) // n_slices - 1] for j in range(1, n_slices)]
    levels = sum(values > cut for cut in cuts)
    return np.where(counts[codes] * n_slices > n, n_slices + codes, levels)


def contingency_test(column, y, n_slices=4, categorical=False):
    """The adjusted score, the number of levels and the log p-value of one feature."""
    present = ~np.asarray(pd.isna(column))
    values = np.asarray(column)[present]
    levels = values.astype(str) if categorical else slices(values.astype(float), n_slices)
    n_levels = len(np.unique(levels))
    if n_levels < 2:
        return 0.0, n_levels, 0.0
    table = stats.contingency.crosstab(np.asarray(y).astype(str)[present], levels).count
    test = stats.chi2_contingency(table, correction=False)
    log_pvalue = stats.chi2.logsf(test.statistic, test.dof) if test.dof else 0.0
    return test.statistic / len(present) / np.log(n_levels), n_levels, log_pvalue
