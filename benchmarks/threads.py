"""Time long jobs on one thread and on several."""

import argparse
from collections.abc import Iterator

from benchmarks.harness import add_options, ratio, save_table, scaled
from benchmarks.tasks import measure_task

CASES = [
    ("screen", 4_000, 600_000, 4),
    ("SparseLDACV", 800, 30_000, 12),
    ("SparseLDACV", 4_000, 15_000, 6),
    ("SparseLDACV, CSR 30%", 2_500, 15_000, 6),
    ("assess", 200, 20_000, 5),
    ("assess", 600, 30_000, 8),
    ("permutation test", 80, 2_500, 4),
    ("scoring_path", 400, 40_000, 12),
    ("scoring_path", 6_000, 3_000, 10),
    ("scoring_path", 600, 250_000, 2),
    ("scoring_path", 3_000, 30_000, 2),
]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the options."""
    add_options(parser, "the number of features", threads=2)
    parser.add_argument("--rounds", type=int, default=3, help="how often to time each pair (default: 3)")


def run(args: argparse.Namespace) -> None:
    """Print and save the table."""
    header = ["work", "n × p, K", "1 thread", f"{args.threads} threads", "speed-up", "least and most"]
    save_table(args, header, _rows(args))


def _rows(args: argparse.Namespace) -> Iterator[list[str]]:
    for name, n, full, n_classes in CASES:
        p = scaled(full, args)
        pairs = [
            [measure_task(name, n, p, n_classes, args.seed, count) for count in (1, args.threads)]
            for _ in range(args.rounds)
        ]
        pairs.sort(key=lambda pair: pair[0].seconds / pair[1].seconds)
        ratios, middle = [ratio(one.seconds, many.seconds) for one, many in pairs], (len(pairs) - 1) // 2
        times = (cost.time for cost in pairs[middle])
        yield [name, f"{n:,} × {p:,}, {n_classes}", *times, ratios[middle], f"{ratios[0]}, {ratios[-1]}"]
