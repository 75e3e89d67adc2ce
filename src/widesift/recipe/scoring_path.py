"""`scoring_path`: the solver on a user's X and y."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from widesift._runtime.threads import threads
from widesift._types import Array, Floats, Index
from widesift.matrix import as_table
from widesift.recipe.arguments import check_count, check_number, read_penalty_weights
from widesift.recipe.labels import check_order, read_labels
from widesift.recipe.training import Preparation, Recipe
from widesift.scoring.path import Path


@dataclass(frozen=True)
class ScoringPath:
    """Solutions along a path. Only the non-zero rows of each are stored.

    Attributes
    ----------
    alphas, gaps : ndarray
        Each alpha, and its duality gap as a fraction of the objective at B = 0.
    classes : ndarray
        The sorted classes, in the order of the scores.
    features : ndarray
        The feature behind each coded column. Without categorical features it is 0, 1, 2, ...
    twins : dict
        For a column that has twins (correlation ±1), the others. Without ridge these stay at zero.
    rows, values : sequence of ndarray
        For each alpha, the selected columns and their coefficients.
    """

    alphas: Floats
    gaps: Floats
    classes: Array
    features: Index
    twins: Mapping[int, Index]
    rows: Sequence[Index]
    values: Sequence[Floats]

    def coef(self, i: int) -> Floats:
        """B at `alphas[i]`: dense, (p, K - 1), in the units of X."""
        B = np.zeros((len(self.features), len(self.classes) - 1))
        B[self.rows[i]] = self.values[i]
        return B


def scoring_path(
    X: Any,
    y: Any,
    alphas: Any = 100,
    eps: float = 0.01,
    ridge: float = 0.0,
    penalty_weights: Any = None,
    standardize: bool = True,
    tol: float = 1e-6,
    *,
    sample_weight: Any = None,
    n_jobs: int | None = None,
    device: str | None = None,
) -> ScoringPath:
    """Solve sparse optimal scoring for a sequence of penalties.

    With X centred and Y the optimal scores of the classes, each solution minimises

        ‖Y - XB‖² / 2n + alpha (Σ_j w_j ‖B_j‖ + (ridge / 2) ‖B‖²)

    Parameters
    ----------
    X : array, sparse matrix or data frame of shape (n, p)
        Missing values take the column's mean.
    y : array-like of shape (n,)
    alphas : int or array-like
        The values, in any order, or how many to space evenly in log from the smallest alpha that selects
        nothing down to `eps` times that.
    eps, ridge : float
    penalty_weights : array-like of shape (p,), optional
        The w_j. A feature of weight zero is not penalised at all.
    standardize : bool
        Whether the penalty applies to columns scaled to unit variance.
    tol : float
        The largest duality gap. One that cannot be reached gives a `ConvergenceWarning`.
    sample_weight : array-like of shape (n,), optional
        Integer weights equal repeated rows.
    n_jobs : int, optional
        Threads; by default, every core.
    device : "cpu" or "cuda", optional
        Where the passes over X run; by default, where X is. "cuda" copies X to the GPU, and needs CuPy.
    """
    ridge, tol = check_number("ridge", ridge), check_number("tol", tol, positive=True)
    check_order(X, y=y, sample_weight=sample_weight)
    table = as_table(X)
    labels = read_labels(y, len(table), sample_weight)
    recipe = Recipe(read_penalty_weights(penalty_weights, table), standardize)
    with threads(n_jobs):
        table = table.on(device)
        table.check_finite()
        (training,) = Preparation(table, labels.codes, [labels.rows], recipe).trainings()
        problem = training.problem
        grid = _grid(alphas, eps, problem.alpha_max)
        order = np.argsort(-grid, kind="stable")
        gaps, rows, values = [], [], []
        for solutions in Path(problem, ridge, tol).follow(grid[order]):
            gaps += solutions.gaps.tolist()
            coefs = solutions.coefs * problem.design.inverse_scale[solutions.columns, None]
            for B, selected in zip(coefs, solutions.selected, strict=True):
                rows.append(solutions.columns[selected])
                values.append(B[selected])
    back = order.argsort().tolist()
    return ScoringPath(
        grid,
        np.array(gaps)[back],
        labels.classes,
        training.coding.features,
        problem.twins(),
        [rows[i] for i in back],
        [values[i] for i in back],
    )


def _grid(alphas: Any, eps: float, alpha_max: float) -> Floats:
    if np.ndim(alphas) == 0:
        count = check_count("alphas", alphas, alternatives="a list of values or ")
        return alpha_max * check_number("eps", eps, positive=True, below=1) ** np.linspace(0, 1, count)
    grid = np.array(alphas, dtype=np.float64)
    if grid.ndim != 1 or len(grid) == 0 or not (np.isfinite(grid) & (grid >= 0)).all():
        raise ValueError(f"alphas must be a count or a list of finite values of 0 or more, not {alphas!r}")
    return grid
