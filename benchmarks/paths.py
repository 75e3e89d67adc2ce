"""Time a 100-alpha path for widesift and its peers, from the same raw input, and check every gap."""

import argparse
import math
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import problems
from benchmarks.processes import ROOT, write_arrays, write_matrix
from benchmarks.referee import Referee
from benchmarks.results import Results, Row, cell
from benchmarks.solvers import PEERS, WIDESIFT, likely_fastest_first
from benchmarks.timing import Bench

N_ALPHAS = 100
# A peer is cut short only when noise cannot be the reason that it is behind.
GRACE_SECONDS = 1.0
GRACE_FACTOR = 1.2


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the options."""
    names, solvers = [*problems.GROUPS, *problems.PROBLEMS], [WIDESIFT.name, *PEERS]
    add = parser.add_argument
    add("--problems", nargs="+", choices=names, default=["main"], metavar="NAME", help=", ".join(names))
    add("--solvers", nargs="+", choices=solvers, default=solvers, metavar="NAME", help=", ".join(solvers))
    add("--threads", type=int, default=1, help="for every solver (default: 1)")
    add("--seed", type=int, default=0, help="of the simulated problems (default: 0)")
    add("--data", type=Path, default=ROOT.parent / "shared" / "data", help="the folder of real data sets")
    add("--limit", type=float, default=120, metavar="SECONDS", help="stop any run here (default: 120)")
    add("--stop-ratio", type=float, metavar="N", help="stop a peer once it has taken N times widesift's time")
    add("--patient", action="store_true", help="let a peer run on after it has lost to another peer")
    add("--out", type=Path, default=ROOT / "benchmarks" / "results", help="folder for paths.md, paths.json")


def run(args: argparse.Namespace) -> None:
    """Install the peers, time every problem, and print and save the tables."""
    chosen = problems.select(args.problems)
    if min(args.threads, args.limit, 1 if args.stop_ratio is None else args.stop_ratio) <= 0:
        sys.exit("--threads, --limit and --stop-ratio must be above zero.")
    if args.stop_ratio and WIDESIFT.name not in args.solvers:
        sys.exit("--stop-ratio needs widesift's time. Add widesift to --solvers.")
    for problem in chosen:
        if (file := problem.file(args.data)) and not file.exists():
            sys.exit(f"{file} does not exist. Name its folder with --data, or choose other --problems.")
    for name in PEERS.keys() & args.solvers:
        PEERS[name].command()
    args.out.mkdir(parents=True, exist_ok=True)
    results = Results(args.threads, args.seed)
    for problem in chosen:
        with TemporaryDirectory() as folder:
            _time_problem(problem, Path(folder), args, results)
        results.save(args.out)  # after every problem, so that an interrupted run keeps what it has
    print(results.markdown())
    if wrong := [row.problem for row in results.rows if row.widesift and row.widesift.status != "done"]:
        sys.exit(f"widesift did not reach the target gap on {', '.join(wrong)}.")


def _time_problem(
    problem: problems.Problem, folder: Path, args: argparse.Namespace, results: Results
) -> None:
    print(problem.name, file=sys.stderr)
    X, y = problem.load(args.data, args.seed)
    referee = Referee(X, y)
    alphas = referee.alphas(N_ALPHAS, problem.depth)
    write_matrix(folder, "X", X)
    write_arrays(folder, y=y, response=referee.Y, alphas=alphas)
    bench = Bench(folder, referee, alphas, args.threads)
    row = Row(problem.name, len(y), X.shape[1], int(y.max()) + 1, problem.depth)

    patience = math.inf
    if WIDESIFT.name in args.solvers:
        row.widesift = bench.measure(WIDESIFT, tight=True, limit=args.limit)
        print(f"    widesift: {cell(row.widesift)}", file=sys.stderr)
        if args.stop_ratio and row.widesift.status == "done":
            patience = args.stop_ratio * row.widesift.seconds

    for tight, timings in ((False, row.defaults), (True, row.tight)):
        cutoff = patience
        for peer in likely_fastest_first(args.solvers, tight=tight):
            timing = bench.measure(peer, tight=tight, limit=min(args.limit, max(cutoff, GRACE_SECONDS)))
            timings[peer.name] = timing
            print(f"    {peer.name} at {timing.tolerance}: {cell(timing)}", file=sys.stderr)
            if timing.status == "done" and not args.patient:
                cutoff = min(cutoff, GRACE_FACTOR * timing.seconds)
    results.rows.append(row)
    results.versions |= bench.versions
