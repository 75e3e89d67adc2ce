"""scikit-learn's lasso and multi-task lasso paths."""

from collections.abc import Iterable

import numpy as np
from scipy import sparse
from sklearn.linear_model import lasso_path

from benchmarks.adapters.serving import NO_LIMIT, Floats, Task, in_raw_units, scale_sparse, serve, standardise


def solve(task: Task, tol: float | None) -> Iterable[Floats]:
    """Solve by coordinate descent, centring sparse X implicitly."""
    options: dict[str, object] = {} if tol is None else {"tol": tol, "max_iter": NO_LIMIT}
    if sparse.issparse(task.X):
        Z, mean, scale = scale_sparse(task.X)
        options |= {"X_offset": mean, "X_scale": scale}
    else:
        Z, scale = standardise(task.X)
    coefs = lasso_path(Z, task.response, alphas=task.alphas, copy_X=False, **options)[1]
    return in_raw_units(np.transpose(coefs), scale)


if __name__ == "__main__":
    serve("scikit-learn", solve)
