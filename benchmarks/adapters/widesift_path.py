"""widesift's path."""

from collections.abc import Iterable

import widesift as ws
from benchmarks.adapters.serving import Floats, Task, serve


def solve(task: Task, tol: float | None) -> Iterable[Floats]:
    """Solve from raw X and the labels."""
    path = ws.scoring_path(task.X, task.y, alphas=task.alphas, **({} if tol is None else {"tol": tol}))
    return map(path.coef, range(len(task.alphas)))


if __name__ == "__main__":
    serve("widesift", solve)
