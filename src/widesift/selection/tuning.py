"""Choose the normalisation, ridge and alpha by cross-validation, refit on all the rows, and calibrate."""

import math
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace

import numpy as np

from widesift._runtime.threads import parallel_map, threads
from widesift._types import Array, Floats
from widesift.matrix import Rows, Table
from widesift.recipe.arguments import check_choice
from widesift.recipe.fold_paths import Penalty
from widesift.recipe.labels import Labels
from widesift.recipe.model import DEFAULT_SHARPNESS, Model, build_model
from widesift.recipe.normalization import METHODS, applicable_methods
from widesift.recipe.training import Preparation, Recipe, Screen, Training
from widesift.scoring.problem import Problem, Solutions
from widesift.selection.cv_paths import Candidate, CVPath, HeldOutRows, Validation, explore
from widesift.selection.folds import Fold
from widesift.selection.logistic_rule import restack

# The ridges that each way of selecting tries. A larger one is more accurate and keeps more features.
RIDGES = {"compact": (0.0, 5.0), "best": (2.0, 10.0, 50.0)}
# What a model pays for e times the features: a + b/√n. In a compact one that is a fraction of the noise in
# the losses, and in the best it only breaks ties. Both were chosen on real data by nested cross-validation.
SIZE_CHARGES = {"compact": (0.005, 0.2), "best": (0.001, 0.0)}
# Criteria this close are a tie, which goes to the more normalised data.
NEAR_TIE = 0.02
# A sample is far when it is further from every class than this share of held-out samples.
USUAL_SHARE = 0.975
# More held-out samples than this would not change the choice.
MOST_HELD_OUT = 60_000
# With over twice this many samples, a random set of this many chooses the normalisation.
TRIAL_SAMPLES = 25_000
# Within this many samples and cells a fit is so much Python, in which threads take turns, that more threads
# than this slow it down.
SMALL_SAMPLES, SMALL_CELLS, SMALL_THREADS = 400, 10**7, 4
# Within this many cells times classes, a sparse fit is slowed down even by a second thread.
TINY_WORK = 1_500_000


@dataclass(frozen=True)
class Search:
    penalty: Penalty
    fractions: Floats  # of the largest alpha, from 1 down
    ridges: Sequence[float]
    select: str
    normalize: str
    priors: Floats | None
    loss_shares: Floats | None  # what each class counts for in the losses, if not its share of the samples


@dataclass(frozen=True)
class Fit:
    model: Model
    screen: Screen | None = None
    results: dict[str, Array] | None = None
    best_index: int = 0


def enough_threads(table: Table, labels: Labels, sparse: bool) -> AbstractContextManager[None]:
    """Hold fits on a small table to the threads that they can use. `sparse` is whether their penalty is."""
    if sparse and math.prod(table.shape) * len(labels.classes) <= TINY_WORK and not table.matrix.streamed:
        return threads(1)
    small = len(table) <= SMALL_SAMPLES and table.matrix.stored <= SMALL_CELLS
    return threads(SMALL_THREADS) if small else nullcontext()


def tune(
    table: Table,
    labels: Labels,
    folds: Sequence[Fold],
    recipe: Recipe,
    search: Search,
    methods: tuple[str, ...] = (),
) -> Fit:
    """`methods` are the normalisations to try, if it is already known which apply."""
    preparation = Preparation(table, labels.codes, [labels.rows, *(fold.train for fold in folds)], recipe)
    held = _held_out(labels, folds, search)
    flat, noise = SIZE_CHARGES[search.select]
    charge = flat + noise / np.sqrt(labels.rows.total)
    methods = methods or applicable_methods(search.normalize, table, labels.rows, preparation.measured)
    if len(methods) > 1 and len(labels.rows) > 2 * TRIAL_SAMPLES:
        methods = (_trial_method(table, labels, folds, recipe, search, methods),)

    def path(prepared: list[Training], ridge: float) -> CVPath:
        # Every ridge starts from the same empty model, which the first one records.
        return CVPath(prepared, held, search.penalty, ridge, search.fractions[ridge != search.ridges[0] :])

    def first_path(method: str) -> CVPath:
        first = path(preparation.trainings(method), search.ridges[0])
        explore([first], held, charge)
        return first

    method, ended, candidates = _choose_method(methods, first_path)
    prepared = list(ended[0].trainings) if ended else preparation.trainings(method)
    paths = [path(prepared, ridge) for ridge in search.ridges[len(ended) :]]
    explore(paths, held, charge, ended[0].least if ended else np.inf)
    candidates += [candidate for each in ended + paths for candidate in each.candidates]
    winner = min(ended + paths, key=lambda each: each.least)

    best, solution = winner.best, winner.final.solve(np.array([winner.best.alpha]))
    model = build_model(prepared[0], solution, labels.classes, search.priors, best.ridge, best.sharpness)
    if len(model.coding):
        model = _calibrate(model, solution, winner, held, search)
    return Fit(model, prepared[0].screen, _results(candidates, held), candidates.index(best))


def _choose_method(
    methods: tuple[str, ...], first_path: Callable[[str], CVPath]
) -> tuple[str, list[CVPath], list[Candidate]]:
    """The normalisation that is best under the first ridge, its path if in hand, and the losers' candidates.

    Only one set of folds is held at a time. The method that wins a tie comes last, so usually it is that set.
    """
    if len(methods) == 1:
        return methods[0], [], []
    ended: list[CVPath] = []
    candidates: list[Candidate] = []
    least: dict[str, float] = {}
    for method in methods[::-1]:
        ended.clear()
        ended.append(first_path(method))
        least[method] = ended[0].least
        candidates += ended[0].candidates
    best = next(each for each in methods if least[each] <= min(least.values()) + NEAR_TIE)
    return best, ended if best == methods[0] else [], [each for each in candidates if each.normalize != best]


def _trial_method(
    table: Table,
    labels: Labels,
    folds: Sequence[Fold],
    recipe: Recipe,
    search: Search,
    methods: tuple[str, ...],
) -> str:
    index = np.sort(np.random.default_rng(0).choice(labels.rows.index, TRIAL_SAMPLES, replace=False))
    some = [Fold(Rows(fold.train.weights[index]), Rows(fold.test.weights[index])) for fold in folds]
    some = [fold for fold in some if len(fold.train) and len(fold.test)]
    if not some:
        return methods[0]
    trial = Labels(labels.classes, labels.codes[index], Rows(labels.rows.weights[index]))
    brief = replace(search, ridges=search.ridges[:1])
    return tune(table[index], trial, some, recipe, brief, methods).model.normalizer.method


def fit_once(
    table: Table,
    labels: Labels,
    recipe: Recipe,
    penalty: Penalty,
    choose_alpha: Callable[[Problem], float],
    ridge: float,
    normalize: str | None,
    priors: Floats | None,
) -> Fit:
    """The model at one alpha, with no folds."""
    preparation = Preparation(table, labels.codes, [labels.rows], recipe)
    method = check_choice("normalize", normalize or "none", METHODS)
    (training,) = preparation.trainings(*applicable_methods(method, table, labels.rows, preparation.measured))
    solution = penalty.fold_path(training, ridge, final=True).solve(
        np.array([choose_alpha(training.problem)])
    )
    return Fit(build_model(training, solution, labels.classes, priors, ridge, DEFAULT_SHARPNESS))


def _results(candidates: Sequence[Candidate], held: Validation) -> dict[str, Array]:
    results = {name: np.array([vars(each)[name] for each in candidates]) for name in vars(candidates[0])}
    repeats = np.concatenate([rows.kept for rows in held.folds])
    effective_size = held.weights.sum() ** 2 / (held.weights**2 / repeats).sum()
    results["error_se"] = np.sqrt(np.maximum(results["error"] * (1 - results["error"]), 0.0) / effective_size)
    return results


def _held_out(labels: Labels, folds: Sequence[Fold], search: Search) -> Validation:
    tests = [fold.test for fold in folds]
    counts = sum(np.bincount(labels.codes[rows.index], minlength=len(labels.classes)) for rows in tests)
    if np.sum(counts) > MOST_HELD_OUT:  # thin the large classes, and weigh up what is left of them
        rate = np.minimum(1.0, MOST_HELD_OUT / len(labels.classes) / np.maximum(counts, 1))[labels.codes]
        factors = (np.random.default_rng(0).random(len(rate)) < rate) / rate
        tests = [Rows(rows.weights * factors) for rows in tests]
    truth = np.concatenate([labels.codes[rows.index] for rows in tests])
    weights = np.concatenate([rows.kept for rows in tests])
    if search.loss_shares is not None:
        adjusted = weights * search.loss_shares[truth] / np.bincount(truth, weights)[truth]
        weights = adjusted * (weights.sum() / adjusted.sum())
    return Validation(tests, truth, weights, len(labels.classes), search.priors)


def _calibrate(model: Model, solution: Solutions, path: CVPath, held: Validation, search: Search) -> Model:
    """Learn from the best candidate's held-out samples how far is far, and perhaps a better last step."""
    prepared, best = path.trainings, path.best

    def to_indicators(training: Training, solution: Solutions) -> Floats:
        """The coefficients, in X's units, of the fitted class indicators."""
        problem = training.problem
        coefs = np.zeros((len(solution.columns), held.n_classes))
        coefs[:, problem.present] = solution.coefs[0] @ problem.scores.T * (problem.counts / problem.n)
        return np.asarray(coefs * problem.design.inverse_scale[solution.columns, None])

    def one(job: tuple[Training, Solutions, HeldOutRows]) -> tuple[Floats, Floats]:
        training, own, samples = job
        fitted = build_model(training, own, model.classes, search.priors, best.ridge, best.sharpness)
        indicators = samples.project(own.columns, to_indicators(training, own)[None])[0]
        return fitted.distances(samples.matrix.take(own.columns), samples.rows), indicators

    parts = parallel_map(one, zip(prepared[1:], path.solutions, path.samples, strict=True))
    distances, indicators = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
    sample_weights = np.concatenate([rows.kept for rows in held.folds])
    radius = np.quantile(distances, USUAL_SHARE, weights=sample_weights, method="inverted_cdf")
    model = replace(model, radius=float(max(radius, 1e-6)))

    # The losses weigh the classes, and the logistic model takes those weights for its priors.
    if search.priors is not None and not np.array_equal(search.priors, search.loss_shares):  # type: ignore[arg-type]
        return model
    if np.setdiff1d(prepared[0].problem.present, held.truth).size:  # it could never name such a class
        return model
    owners = np.repeat(np.arange(len(held.folds)), [len(rows) for rows in held.folds])
    stack = restack(indicators, held.truth, held.weights, owners)
    if stack is None or stack.loss >= best.error + best.brier:
        return model
    units = model.sd[:, None]
    from_axes = np.linalg.lstsq(model.scalings * units, to_indicators(prepared[0], solution) * units)[0]
    offsets = np.where(model.priors > 0, stack.offsets, -np.inf)
    return replace(
        model, slopes=from_axes @ stack.slopes, offsets=offsets, sharpness=stack.sharpness, restacked=True
    )
