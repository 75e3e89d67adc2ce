"""adelie's group lasso path."""

import os
from collections.abc import Iterable

import adelie
import numpy as np
from scipy import sparse

from benchmarks.adapters.serving import NO_LIMIT, Floats, Task, in_raw_units, scale_sparse, serve, standardise

THREADS = int(os.environ["OMP_NUM_THREADS"])


def solve(task: Task, tol: float | None) -> Iterable[Floats]:
    """Solve the whole path. adelie averages its loss over the responses, so its lambda is alpha / q."""
    q = task.Y.shape[1]
    if sparse.issparse(task.X):
        scaled, mean, scale = scale_sparse(task.X)
        stored = adelie.matrix.sparse(scaled, n_threads=THREADS)
        Z = adelie.matrix.standardize(stored, mean / scale, np.ones_like(scale), n_threads=THREADS)
    else:
        Z, scale = standardise(task.X)
    state = adelie.grpnet(
        Z,
        adelie.glm.gaussian(task.response) if q == 1 else adelie.glm.multigaussian(task.Y),
        penalty=np.ones_like(scale),
        lmda_path=task.alphas / q,
        intercept=False,
        early_exit=False,
        progress_bar=False,
        n_threads=THREADS,
        **({} if tol is None else {"tol": tol, "max_iters": NO_LIMIT}),
    )
    return in_raw_units((row.toarray() for row in state.betas), scale)


if __name__ == "__main__":
    serve("adelie", solve)
