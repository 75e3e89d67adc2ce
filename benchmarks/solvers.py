"""The solver registry: how each adapter is started, and the tolerances that it is tried at."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from benchmarks.installing import python_with, rscript_with_glmnet

ADAPTERS = Path(__file__).parent / "adapters"


@dataclass(frozen=True)
class Solver:
    """An adapter, and its ladder of tolerances 10^-rung."""

    name: str
    command: Callable[[], list[str]]  # installs the solver if need be
    # On the loose side of what the main problems need. A run that is stopped there bounds the time at any
    # tighter rung; starting too tight would overstate the bound.
    first_rung: int
    last_rung: int


def r_adapter(script: str) -> list[str]:
    """Return the command that runs an adapter written in R."""
    return [rscript_with_glmnet(), str(ADAPTERS / script), str(ADAPTERS / "exchange.R")]


def python_adapter(module: str, requirement: str | None = None) -> list[str]:
    """Return the command that runs an adapter written in Python."""
    python = python_with(requirement) if requirement else sys.executable
    return [python, "-m", f"benchmarks.adapters.{module}"]


WIDESIFT = Solver("widesift", lambda: python_adapter("widesift_path"), 6, 6)
PEERS = {
    solver.name: solver
    for solver in [
        Solver("glmnet", lambda: r_adapter("glmnet_path.R"), 12, 20),
        Solver("adelie", lambda: python_adapter("adelie_path", "adelie==1.1.52"), 12, 20),
        Solver("celer", lambda: python_adapter("celer_path", "celer==0.7.4"), 6, 14),
        Solver("scikit-learn", lambda: python_adapter("sklearn_path"), 6, 10),
    ]
}


def likely_fastest_first(names: list[str], *, tight: bool) -> list[Solver]:
    """Order the named peers so that the slow ones can be stopped early."""
    leaders = ["glmnet", "celer", "adelie"] if tight else ["adelie", "glmnet", "celer"]
    return [PEERS[name] for name in dict.fromkeys([*leaders, *PEERS]) if name in names]
