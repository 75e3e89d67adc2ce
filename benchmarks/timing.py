"""Time one solver on one problem: at its defaults, or at the loosest tolerance that reaches the target."""

import math
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from benchmarks.problems import Floats
from benchmarks.processes import Adapter, AdapterError
from benchmarks.referee import Referee
from benchmarks.solvers import WIDESIFT, Solver

TARGET_GAP = 1e-6
NEAR_GAP = 5e-6  # what a peer must reach: its tolerance is not a gap, so it gets some slack
COMPILE_SECONDS = 120
REPEATS = 5
REPEAT_SECONDS = 2.0  # no further repeat starts once this much has been spent


@dataclass(frozen=True)
class Timing:
    """A solver's result. `seconds` is a lower bound if it was stopped; `missed` means too large a gap."""

    status: Literal["done", "stopped", "missed", "failed"]
    seconds: float = math.nan
    gap: float = math.nan
    tolerance: str = "default"
    error: str | None = None


class Bench:
    """One problem, already written to `folder`, on which solvers are timed in turn."""

    def __init__(self, folder: Path, referee: Referee, alphas: Floats, threads: int) -> None:
        """Start with no solver seen."""
        self.folder, self.referee, self.alphas, self.threads = folder, referee, alphas, threads
        self.versions: dict[str, str] = {}

    def measure(self, solver: Solver, *, tight: bool, limit: float) -> Timing:
        """Time `solver` in a fresh process, and stop any run of it that takes `limit` seconds."""
        try:
            with Adapter(solver.command(), self.folder, self.threads) as adapter:
                self.versions[solver.name] = adapter.answer()
                if solver is WIDESIFT:  # only the whole path reaches every kernel that it must compile
                    adapter.answer("default", limit + COMPILE_SECONDS)
                    return self._run(adapter, f"{TARGET_GAP:g}", limit, TARGET_GAP)
                if tight:
                    return self._climb(adapter, solver, limit)
                return self._run(adapter, "default", limit, math.inf)
        except TimeoutError:
            return Timing("failed", error="the warm-up did not finish")
        except AdapterError as error:
            return Timing("failed", error=str(error))

    def _run(self, adapter: Adapter, tolerance: str, limit: float, allowed_gap: float) -> Timing:
        """Judge one path and, if it is good enough, keep the best time of a few."""
        try:
            times = [float(adapter.answer(tolerance, limit))]
        except TimeoutError:
            return Timing("stopped", limit, tolerance=tolerance)
        gap = self.referee.worst_gap(self.alphas, adapter.records())
        print(f"      tolerance {tolerance}: {times[0]:.3g} s, gap {gap:.1e}", file=sys.stderr)
        if not gap <= allowed_gap:  # NaN too
            return Timing("missed", times[0], gap, tolerance)
        while len(times) < REPEATS and sum(times) < REPEAT_SECONDS:
            times.append(float(adapter.answer(tolerance)))
        return Timing("done", min(times), gap, tolerance)

    def _climb(self, adapter: Adapter, solver: Solver, limit: float) -> Timing:
        """Find the loosest rung that reaches NEAR_GAP. A rung changes the gap about 3 to 10 times."""
        rung = solver.first_rung
        timing = self._run(adapter, f"1e-{rung}", limit, NEAR_GAP)
        if timing.status == "done":
            passed = [timing]
            while timing.gap < NEAR_GAP / 2 and rung > 1:
                rung -= 1
                timing = self._run(adapter, f"1e-{rung}", limit, NEAR_GAP)
                if timing.status != "done":
                    break
                passed.append(timing)
            return min(passed, key=lambda timing: timing.seconds)
        while timing.status == "missed" and rung < solver.last_rung and math.isfinite(timing.gap):
            # Skip only the rungs that would still miss at a tenfold gain each.
            rung = min(rung + math.ceil(math.log10(timing.gap / NEAR_GAP)), solver.last_rung)
            timing = self._run(adapter, f"1e-{rung}", limit, NEAR_GAP)
        return timing
