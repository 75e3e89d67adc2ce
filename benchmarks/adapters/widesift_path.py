"""widesift's path."""

from collections.abc import Iterable
from typing import Any

import widesift as ws
from benchmarks.adapters.serving import Floats, Task, serve


def solve(task: Task, tol: float | None) -> Iterable[Floats]:
    """Solve from raw X and the labels."""
    options: dict[str, Any] = {} if tol is None else {"tol": tol}
    path = ws.scoring_path(task.X, task.y, alphas=task.alphas, **options)
    return map(path.coef, range(len(task.alphas)))


if __name__ == "__main__":
    serve("widesift", solve)
