"""The error of a whole procedure, from samples that no step of it has seen."""

import warnings
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from threading import Lock
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import indexable
from sklearn.utils.validation import has_fit_parameter

from widesift._objects import is_anndata
from widesift._runtime.threads import parallel_map, threads
from widesift._types import Array, Floats, Index
from widesift.matrix import Table, as_table
from widesift.matrix.table import LISTED
from widesift.recipe.arguments import check_count, random_generator
from widesift.recipe.batches import Batches
from widesift.recipe.labels import Labels, check_order, read_labels
from widesift.selection.by_batch import across_batches, batch_folds, by_batch, predict_batches
from widesift.selection.common_axes import align
from widesift.selection.covariates import Covariates
from widesift.selection.folds import Fold, is_count, is_fixed, make_folds, read_groups
from widesift.selection.grouping import Grouping, find_groups
from widesift.selection.held_out import HeldOut, is_own, predict_foreign, predict_own
from widesift.selection.measures import Measures, Outcomes, beyond_covariates, is_clearly_closer, score
from widesift.selection.permutations import p_value, shuffle_rows, statistic
from widesift.selection.scheduling import on_threads, run_fits
from widesift.selection.tuning import enough_threads

# Folds share training samples, so a sample counts as a half at the high end of an interval. At the low end
# it counts as a third, because the model of all the samples tends to beat those of the folds. With a half
# at both ends, some simulated designs were covered under 90% of the time, nearly always on that side.
SAMPLE_WORTH = (1 / 3, 1 / 2)
# The luck of the split matters with few samples, and repeats are cheap with few cells.
REPEATS, REPEAT_SAMPLES, REPEAT_CELLS = 3, 500, 10**7
# A fifth of 10,000 samples gives the error to about two points, which is enough where fits are slow.
HOLD_OUT_SAMPLES, HOLD_OUT_CELLS = 10_000, 10**9
LEVEL = 0.05
LISTED_CAVEAT = (
    "The error assumes that the listed features were chosen without these samples' labels. If the list comes "
    "from an earlier fit or screen of the same samples, the error is too low, down to zero on pure noise."
)

# A fold's predictions, and those of a model of the covariates alone, if there are any.
Pair = tuple[HeldOut, HeldOut | None]


@dataclass(frozen=True, eq=False, repr=False)
class Assessment(Measures):
    """The result of `assess`: the `Measures` of the held-out predictions, and how they came about."""

    predictions: pd.DataFrame  # row, repeat, fold, label, predicted, and p_CLASS for each class
    variates: Floats | None  # (predictions, K - 1), with the folds' axes aligned
    centroids: Floats | None  # (K, K - 1), of the training samples, on those axes
    selection_frequency: Floats | None  # per feature, the share of fits that selected it
    n_selected: Index | None  # per fit
    selections: list[Index]  # the features of each fit
    panel_errors: pd.DataFrame  # n_features, error, low and high, for panels of some sizes
    p_value: float | None
    n_permutations: int
    n_repeats: int
    n_folds: int  # in each repeat
    hold_out: bool
    grouping: Grouping  # the samples that shared a fold, and why
    caveats: dict[str, str]  # what the error holds for: a clause, and the sentence that explains it
    without_priors: Measures | None  # if there are priors; `has_signal` is judged on these
    by_batch: pd.DataFrame | None = (
        None  # batch, n_samples, error, balanced_error and auc, if batches were left out
    )

    def _finding(self) -> str:
        finding = self.without_priors._finding() if self.without_priors else super()._finding()
        return ", ".join([finding, *self.caveats]) if self.has_signal else finding

    def _lines(self) -> dict[str, str]:
        lines = super()._lines()
        if self.n_selected is not None:
            sizes = self.n_selected
            lines["features"] = f"median {np.median(sizes):g}, from {sizes.min()} to {sizes.max()}"
        if self.p_value is not None:
            lines["p-value"] = f"{self.p_value:.3g} from {self.n_permutations:,} permutations"
        repeated = f", repeated {self.n_repeats} times" if self.n_repeats > 1 else ""
        lines["method"] = (
            "one hold-out" if self.hold_out else f"{self.n_folds}-fold cross-validation"
        ) + repeated
        if self.by_batch is not None:
            lines["method"] = f"{len(self.by_batch)} batches, each left out and aligned"
        if plain := self.without_priors:
            lines["without priors"] = f"error {plain.error:.1%}; baseline {plain.baseline_error:.1%}"
        if self.grouping.found and not self.grouping.obstacle:
            lines["groups"] = self.grouping.note
        if self.caveats:
            lines["caution"] = " ".join(self.caveats.values())
        return lines


def assess(
    estimator: Any,
    X: Any,
    y: Any,
    groups: Any = None,
    *,
    batch: Any = None,
    cv: Any = 5,
    repeats: int | str = "auto",
    permutations: int = 0,
    random_state: Any = 0,
    n_jobs: int | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> Assessment:
    """Cross-validate `estimator`, with all its normalising, screening and tuning inside each fold.

    Parameters
    ----------
    estimator : a widesift estimator, or any scikit-learn classifier or pipeline
        It is cloned, not changed.
    X, y : samples (n, p) and their labels
    groups : (n,), None or "none"
        Samples of one group stay together in every split, the estimator's own included. By default the
        groups are the repeats of a subject and the copies of a row, if there are any; "none" has no groups.
    batch : (n,), optional
        Each sample's study or run, for a tuned widesift estimator. In place of `cv`, whole batches are left
        out, and each is aligned as a new cohort would be.
    cv : a number of stratified folds, a scikit-learn splitter, or a list of (train, test) indices
    repeats : "auto" or a number
        How often to draw a number of folds. "auto" is three times on small data and once on larger
        data, and on very large data only one of the folds is held out.
    permutations : int
        The number of label shuffles for a p-value. Each costs as much as one repeat.
    random_state : seeds the outer folds and the shuffles
    n_jobs : threads
        By default those of a widesift estimator, and one for any other. A long run of fits on small data
        uses as many processes instead.
    progress : called with the number of fits done and the number planned
    """
    check_order(X, y=y, groups=groups, batch=batch)
    ours = is_own(estimator)
    data = as_table(X) if ours or is_anndata(X) else indexable(X)[0]
    shape = data.shape if ours else np.shape(data)
    n, p = shape[0], int(np.prod(shape[1:]))
    labels = read_labels(y, n)
    permutations = check_count("permutations", permutations, least=0)
    if permutations and is_fixed(cv):
        raise ValueError(
            "permutations need new folds for each shuffle of the labels, and cv is a fixed list of splits; "
            "give a number of folds or a splitter"
        )
    batches = None if batch is None else Batches.read(batch, labels)
    if batches and (permutations or not has_fit_parameter(estimator, "batch")):
        raise ValueError("batch needs SparseLDACV or PenalizedLDA, and takes no permutations")
    draws, hold_out = (1, False) if batches else plan(n, p, cv, repeats)
    generator = random_generator(random_state)
    n_jobs = estimator.n_jobs if ours and n_jobs is None else n_jobs
    table = data if ours else _as_features(data)
    with threads(n_jobs):
        if ours:
            table = data = data.on(estimator.device)
            data.check_finite()
        grouping = find_groups(X, table, labels, groups)
        covariates = Covariates.of(estimator, table)
    outer_groups = grouping.under(cv)

    def draw(labels: Labels, generator: np.random.Generator) -> list[Fold]:
        if batches:
            return batch_folds(batches, labels)
        # A splitter may hold random state, which threads must not share.
        folds = make_folds(cv if is_fixed(cv) else deepcopy(cv), labels, outer_groups, generator)
        if hold_out:
            return [max(folds, key=lambda fold: np.count_nonzero(labels.restricted(fold.test).counts))]
        return folds

    drawn = [draw(labels, generator) for _ in range(draws)]
    folds, per_draw = [fold for one in drawn for fold in one], len(drawn[0])
    if any(fold.train.weights[fold.test.index].any() for fold in folds):
        raise ValueError("cv puts a sample on both sides of a split, which would flatter the error")
    codes = read_groups(grouping.groups, n)
    if batches and codes is not None and any(fold.parts(codes) for fold in folds):
        grouping = Grouping(codes, grouping.found or "The samples are related", "Some groups span batches")
    elif codes is not None and outer_groups is None and any(fold.parts(codes) for fold in folds):
        grouping, codes = Grouping(None, grouping.found, "The splits of cv part them"), None
    if not isinstance(groups, Grouping):
        grouping.warn(stacklevel=2)
    inner = replace(grouping, groups=codes)
    advance = _counter(progress, len(folds) + permutations * per_draw)
    predict: Callable[..., HeldOut] = predict_own if ours else predict_foreign
    if batches:
        predict = partial(predict_batches, batches)

    def fit(data: Any, covariates: Covariates | None, labels: Labels, fold: Fold, **options: bool) -> Pair:
        result = predict(estimator, data, labels, inner, fold, **options)
        return result, covariates.predict(labels, inner, fold) if covariates else None

    def tested(labels: Labels, pairs: Sequence[Pair]) -> tuple[float, float]:
        return statistic(_measure(_without_priors(pairs), labels, None))

    def shuffled(data: Any, seed: int) -> tuple[float, float]:
        own = np.random.default_rng(seed)
        source = shuffle_rows(labels.codes, codes, own)
        false = Labels(labels.classes, labels.codes[source], labels.rows)
        moved = covariates and covariates.from_rows(source)
        data = moved.placed_in(data) if moved else data
        return tested(false, parallel_map(partial(fit, data, moved, false), draw(false, own)))

    def run(data: Any, job: Fold | int) -> Any:
        options = {"panels": True} if ours else {}
        return fit(data, covariates, labels, job, **options) if isinstance(job, Fold) else shuffled(data, job)

    def fits(job: Fold | int) -> int:
        return 1 if isinstance(job, Fold) else per_draw

    def finished(job: Fold | int) -> None:
        advance(fits(job))

    # Each batch's fit would repeat what the user's own says. The filter is global, so threads cannot set it.
    quiet = warnings.catch_warnings(action="ignore", category=UserWarning) if batches else nullcontext()
    jobs: list[Fold | int] = [*folds, *generator.integers(2**63, size=permutations).tolist()]
    with threads(n_jobs) if ours or n_jobs is not None else nullcontext(), quiet:
        if ours:
            few_threads = partial(enough_threads, data, labels, estimator.is_sparse)
            done = run_fits(run, data, jobs, fits, few_threads, finished)
        else:
            done = on_threads(run, data, jobs, finished)
        pairs, null = done[: len(folds)], done[len(folds) :]
        # One draw of folds, as each shuffle has: the mean of three would be another statistic.
        p_null = p_value(tested(labels, pairs[:per_draw]), null) if permutations else None
        found = _assemble(pairs, labels, inner, _caveats(grouping, table), p, p_null, permutations)
    if not batches:
        return found
    each = by_batch(_outcomes(labels, [own for own, _ in pairs]), batches, labels)
    return replace(across_batches(found, each), by_batch=each)  # type: ignore[call-arg, return-value]


def _as_features(X: Any) -> Table | None:
    """X as a table, unless it is something else that a pipeline can take, such as texts or images."""
    try:
        return as_table(X) if len(np.shape(X)) == 2 else None
    except (ValueError, TypeError):
        return None


def _caveats(grouping: Grouping, table: Table | None) -> dict[str, str]:
    caveats = {"on further samples of the same subjects": grouping.note} if grouping.obstacle else {}
    if table is not None and table.metadata.get(LISTED):
        caveats["if the listed features were chosen without these samples"] = LISTED_CAVEAT
    return caveats


def plan(n: int, p: int, cv: Any, repeats: int | str) -> tuple[int, bool]:
    """How often to draw folds, and whether to hold out only one of them."""
    if repeats != "auto":
        draws = check_count("repeats", repeats, alternatives="'auto' or ")
        if draws > 1 and not is_count(cv):
            raise ValueError("repeats needs cv to be a number of folds; a splitter has to repeat itself")
        return draws, False
    if not is_count(cv):
        return 1, False
    if n <= REPEAT_SAMPLES and n * p <= REPEAT_CELLS:
        return REPEATS, False
    return 1, n >= HOLD_OUT_SAMPLES and (n * p >= HOLD_OUT_CELLS or n >= 10 * HOLD_OUT_SAMPLES)


def _counter(progress: Callable[[int, int], None] | None, total: int) -> Callable[[int], None]:
    done, lock = count(1), Lock()

    def advance(fits: int) -> None:
        if progress:
            with lock:
                for _ in range(fits):
                    progress(min(next(done), total), total)

    return advance


def _outcomes(labels: Labels, results: Sequence[HeldOut]) -> Outcomes:
    # A repeat ends when a sample comes round again, which also finds the repeats of a splitter.
    last, repeats = np.full(len(labels.codes), -1), [0]
    for result in results:
        repeats.append(repeats[-1] + int((last[result.rows] == repeats[-1]).any()))
        last[result.rows] = repeats[-1]
    rows = np.concatenate([result.rows for result in results])
    probabilities = _of_all([result.probabilities for result in results])
    return Outcomes(
        row=rows,
        repeat=np.repeat(repeats[1:], [len(result.rows) for result in results]),
        truth=labels.codes[rows],
        predicted=np.concatenate([result.predicted for result in results]),
        probabilities=np.concatenate(probabilities) if probabilities else None,
    )


def _of_all(arrays: Sequence[Array | None]) -> list[Array]:
    """The folds' arrays, or none unless every fold has one."""
    found = [array for array in arrays if array is not None]
    return found if len(found) == len(arrays) else []


def _without_priors(pairs: Sequence[Pair]) -> list[Pair]:
    return [(own.without_priors or own, alone and (alone.without_priors or alone)) for own, alone in pairs]


def _measure(pairs: Sequence[Pair], labels: Labels, groups: Index | None) -> Measures:
    outcomes = _outcomes(labels, [own for own, _ in pairs])
    measures = score(outcomes, labels.classes, groups, SAMPLE_WORTH)
    if not (alone := [alone for _, alone in pairs if alone]):
        return measures
    rival = _outcomes(labels, alone)
    is_closer = is_clearly_closer(outcomes, rival, groups, SAMPLE_WORTH[1])
    return beyond_covariates(measures, score(rival, labels.classes, groups), is_closer)


def _panel_errors(
    results: Sequence[HeldOut], labels: Labels, groups: Index | None, width: int
) -> pd.DataFrame:
    """The error at each size of panel that every fold has."""
    rows = []
    for size in sorted(set.intersection(*(set(own.by_size) for own in results))):
        if size <= width:
            outcomes = _outcomes(
                labels, [HeldOut(own.rows, own.by_size[size], None, None) for own in results]
            )
            found = score(outcomes, labels.classes, groups, SAMPLE_WORTH)
            rows.append((size, found.error, *found.error_interval))
    return pd.DataFrame(rows, columns=["n_features", "error", "low", "high"])


def _assemble(
    pairs: Sequence[Pair],
    labels: Labels,
    grouping: Grouping,
    caveats: dict[str, str],
    width: int,
    p_null: float | None,
    permutations: int,
) -> Assessment:
    results = [own for own, _ in pairs]
    outcomes, classes = _outcomes(labels, results), labels.classes
    has_priors = any(result.without_priors for result in results)
    plain = _measure(_without_priors(pairs), labels, grouping.groups)
    if p_null is not None and 1 / (permutations + 1) <= LEVEL:  # fewer shuffles could never pass
        plain = replace(plain, has_signal=p_null <= LEVEL)
    measures = _measure(pairs, labels, grouping.groups) if has_priors else plain

    fit = np.repeat(np.arange(len(results)), [len(result.rows) for result in results])
    fold = fit - fit[outcomes.repeat.searchsorted(outcomes.repeat)]
    columns = {
        "row": outcomes.row,
        "repeat": outcomes.repeat,
        "fold": fold,
        "label": classes[outcomes.truth],
        "predicted": classes[outcomes.predicted],
    }
    if outcomes.probabilities is not None:
        columns |= {f"p_{name}": outcomes.probabilities[:, k] for k, name in enumerate(classes.tolist())}
    order = np.lexsort((outcomes.row, outcomes.repeat))

    variates = centroids = None
    if found := _of_all([result.variates for result in results]):
        variates, centroids = align(found, _of_all([result.centroids for result in results]))
    selected = _of_all([result.selected for result in results])
    return Assessment(
        **vars(replace(measures, has_signal=plain.has_signal)),
        predictions=pd.DataFrame({name: values[order] for name, values in columns.items()}, copy=False),
        variates=None if variates is None else variates[order],
        centroids=centroids,
        selection_frequency=np.bincount(np.concatenate(selected), minlength=width) / len(results)
        if selected
        else None,
        n_selected=np.array([len(features) for features in selected]) if selected else None,
        selections=selected,
        panel_errors=_panel_errors(results, labels, grouping.groups, width),
        p_value=p_null,
        n_permutations=permutations,
        n_repeats=int(outcomes.repeat[-1]) + 1,
        n_folds=int(fold.max()) + 1,
        hold_out=bool(fold.max() == 0),
        grouping=grouping,
        caveats=caveats,
        without_priors=plain if has_priors else None,
    )
