"""Check the two papers' claims by simulation, and write docs/papers.md with its figures."""

import argparse
import time
from pathlib import Path

import numpy as np

from benchmarks.papers import bounds, rates, screening, thresholds
from benchmarks.papers.page import Page
from benchmarks.processes import ROOT

SECTIONS = (
    bounds.deterministic,
    rates.concentration,
    rates.fast_rate,
    bounds.slow_rate,
    screening.sure_screening,
    screening.variants,
    thresholds.false_discoveries,
    thresholds.theory_alpha,
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the options."""
    parser.add_argument("--docs", type=Path, default=ROOT / "docs", help="the folder of pages")
    parser.add_argument("--seed", type=int, default=0)


def run(args: argparse.Namespace) -> None:
    """Run every section on a random stream of its own, and write nothing until all have finished."""
    page = Page()
    page.say(
        "# Checks of the papers",
        'widesift implements "Prediction and estimation consistency of sparse multi-class penalized optimal '
        'scoring" and "Adjusted Pearson Chi-Square feature screening for multi-classification with ultrahigh '
        'dimensional data". This page tests their claims by simulation, and then two thresholds that are '
        f"widesift's own. `python -m benchmarks papers --seed {args.seed}` writes it, with every number, "
        "verdict and figure.",
        "The first four sections sample from [`ClassModel`](theory.md) and use the paper's estimator, which "
        "is `standardize=False`. There are n samples, p features and K classes, B\\* has s non-zero rows, "
        "and λ is `alpha`. Lemmas 1 and 2 and Σ_T = Σ_W + ΔΔᵀ are identities, and `tests/theory` checks "
        "them.",
    )
    for section, rng in zip(SECTIONS, np.random.default_rng(args.seed).spawn(len(SECTIONS)), strict=True):
        start = time.process_time()
        section(page, rng)
        print(f"{section.__name__}: {time.process_time() - start:.0f} s", flush=True)
    page.write(args.docs)
