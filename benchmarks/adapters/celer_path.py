"""celer's lasso and multi-task lasso paths."""

import sys
from collections.abc import Iterable

import numpy as np
from celer.homotopy import celer_path, mtl_path
from scipy import sparse

from benchmarks.adapters.serving import Floats, Task, in_raw_units, serve, standardise

MAX_DENSE_BYTES = 2**31
MAX_OUTER_ITERATIONS = 1_000  # never reached; celer allocates for each, so this is not NO_LIMIT


def solve(task: Task, tol: float | None) -> Iterable[Floats]:
    """Solve with pruned working sets, as celer's estimators do. Its multi-task solver needs dense X."""
    X = task.X
    if sparse.issparse(X):
        if 8 * X.shape[0] * X.shape[1] > MAX_DENSE_BYTES:
            sys.exit("takes only dense input, which would be over 2 GiB")
        X = X.toarray(order="F")
    Z, scale = standardise(X)
    options = {} if tol is None else {"tol": tol, "max_iter": MAX_OUTER_ITERATIONS}
    if task.Y.shape[1] == 1:
        coefs = celer_path(Z, task.response, "lasso", alphas=task.alphas, prune=True, **options)[1]
    else:
        coefs = mtl_path(Z, task.response, alphas=task.alphas, **options)[1]
    return in_raw_units(np.transpose(coefs), scale)


if __name__ == "__main__":
    serve("celer", solve)
