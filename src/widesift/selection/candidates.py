"""Held-out losses of candidate models, along paths that stop once the losses have turned."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from widesift._threads import parallel_map
from widesift._types import Floats, Index
from widesift.matrix import Rows
from widesift.recipe.trace import Panel, Trace
from widesift.recipe.training import Training
from widesift.scoring.problem import Problem, Solutions
from widesift.scoring.rule import fit_rules, intercepts
from widesift.selection.calibration import calibrate

# Held-out losses do not feel a gap this small.
TUNING_TOL = 1e-4
# Alphas that are solved between two looks at the losses.
STRIDE = 3
# A path ends this many alphas past its best, or twice as many while its models are still small.
PATIENCE, SMALL_MODEL = 2, 50
# A fall in the criterion of less than this is not progress.
PROGRESS = 0.002


@dataclass(frozen=True)
class HeldOut:
    """The held-out samples of all the folds, one fold after another."""

    folds: Sequence[Rows]
    truth: Index
    weights: Floats
    n_classes: int
    priors: Floats | None


@dataclass(frozen=True)
class Candidate:
    """One setting, and its mean losses. `solutions` holds each fold's, and `position` says which."""

    normalize: str
    ridge: float
    fraction: float  # of each fold's own α_max, so that no fold learns its grid from held-out rows
    n_features: float
    sharpness: float
    error: float
    brier: float
    log_loss: float
    criterion: float
    solutions: Sequence[Solutions]
    position: int


def project(problem: Problem, columns: Index, coefs: Floats, rows: Rows) -> Floats:
    """The centred held-out `rows` times each of a stack of coefficients in X's units: (stack, rows, width)."""
    design, (count, size, width) = problem.design, coefs.shape
    stacked = coefs.transpose(1, 0, 2).reshape(size, count * width)
    product = design.matrix.take(columns).times(rows, design.moments.mean[columns], stacked)
    return product.reshape(len(rows), count, width).transpose(1, 0, 2)


def explore(
    trainings: Sequence[Training],
    held: HeldOut,
    fractions: Floats,
    ridge: float,
    panel: Panel,
    charge: float,
    beat: float,
) -> list[Candidate]:
    """Follow one ridge's path in every fold.

    The criterion is error + Brier score + `charge` × log(1 + features), and `beat` is its best value so far.
    """
    traces = [Trace(training, ridge, panel, TUNING_TOL) for training in trainings]

    def advance(job: tuple[Trace, Rows, Floats]) -> tuple[Solutions, Index, Floats]:
        trace, rows, some = job
        problem = trace.training.problem
        solutions = trace.solve(some * problem.alpha_max)
        rules = fit_rules(problem, solutions, held.n_classes, held.priors)
        scores = project(
            problem, solutions.columns, rules.scalings @ rules.centroids.transpose(0, 2, 1), rows
        )
        return (
            solutions,
            trace.sizes(solutions),
            scores + intercepts(rules.centroids, rules.log_priors)[:, None],
        )

    candidates: list[Candidate] = []
    best, since = np.inf, 0
    for start in range(0, len(fractions), STRIDE):
        some = fractions[start : start + STRIDE]
        results: Any = parallel_map(
            advance, [(trace, rows, some) for trace, rows in zip(traces, held.folds, strict=True)]
        )
        solutions, sizes, scores = zip(*results, strict=True)
        n_features = np.mean(sizes, axis=0)
        empty = ~np.any([part.selected.any(axis=1) for part in solutions], axis=0)
        losses = calibrate(np.concatenate(scores, axis=1), held.truth, held.weights, empty)
        criteria = np.round(losses.error + losses.brier + charge * np.log1p(n_features), 9)
        columns = some, n_features, losses.sharpness, losses.error, losses.brier, losses.log_loss, criteria
        for position, values in enumerate(np.column_stack(columns).tolist()):
            candidates.append(Candidate(trainings[0].normalizer.method, ridge, *values, solutions, position))  # type: ignore[call-arg]
            since = 0 if values[-1] < best - PROGRESS else since + 1
            best = min(best, values[-1])
        hopeless = charge * np.log1p(n_features[-1]) >= min(best, beat) - PROGRESS
        turned = since >= (PATIENCE if n_features[-1] >= SMALL_MODEL else 2 * PATIENCE + 1)
        if hopeless or turned or all(trace.full for trace in traces):
            break
    return candidates
