"""Plots of how a model was reached: the screen, the tuning, the path and the stability of the selection."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes

from widesift._runtime.threads import threads
from widesift._types import Floats, Mask
from widesift.estimators.inputs import by_name, feature_names
from widesift.matrix import Rows, as_table
from widesift.recipe.arguments import read_penalty_weights
from widesift.recipe.labels import check_order
from widesift.recipe.scoring_path import scoring_path
from widesift.report.columns import coded_table, column_names, covariate_features
from widesift.report.display import (
    ACCENT,
    BLUE,
    GREY,
    Display,
    class_style,
    log_ticks,
    name_legend,
    name_ticks,
    percent_ticks,
)

CURVE_POINTS = 400
PATH_POINTS, MOST_PATHS, NAMED_PATHS = 20, 150, 7
# At 1e-4 the paths of correlated features are visibly jagged.
PATH_TOL = 1e-6


@dataclass(eq=False)
class ScreeningDisplay(Display):
    """The screening scores, best first, and the cut-off after `n_kept` of them."""

    scores: Floats
    n_kept: int

    @classmethod
    def from_estimator(cls, estimator: Any, *, ax: Axes | None = None) -> Self:
        """Plot a fitted `FeatureScreen`, or the screen within a `SparseLDACV`."""
        if hasattr(estimator, "scores_"):
            return cls(estimator.scores_, estimator.n_selected_).plot(ax)
        screen = getattr(estimator, "screen_", None)
        if screen is None:
            raise ValueError("this estimator has screened no features; plot a fitted FeatureScreen instead")
        return cls(screen.scores, len(screen.kept)).plot(ax)

    def _draw(self, ax: Axes) -> None:
        scores, p = np.sort(self.scores)[::-1], len(self.scores)
        ranks = np.unique(np.geomspace(1, p, CURVE_POINTS).round().astype(int))
        (self.line_,) = ax.plot(ranks, scores[ranks - 1], color=BLUE, marker="." if p <= 50 else "")
        cut = ax.axvline(max(self.n_kept, 1), color=ACCENT, linestyle="--")
        ax.set(xscale="log", xlabel="Rank of the feature", ylabel="Adjusted chi-square score", ylim=(0, None))
        log_ticks(ax, 1, max(p, 10))
        ax.legend([cut], [f"{self.n_kept:,} of {p:,} kept"], loc="lower left", frameon=False)


@dataclass(eq=False)
class TuningDisplay(Display):
    """The inner cross-validated error against the number of features.

    `candidates` and `panels` have the columns of `cv_results_` and `panel_results_`.
    """

    candidates: Mapping[str, Any]
    panels: Any
    best_index: int

    @classmethod
    def from_estimator(cls, estimator: Any, *, ax: Axes | None = None) -> Self:
        """Plot a fitted `SparseLDACV`."""
        return cls(estimator.cv_results_, estimator.panel_results_, estimator.best_index_).plot(ax)

    def _draw(self, ax: Axes) -> None:
        sizes, errors = (np.asarray(self.candidates[key]) for key in ("n_features", "error"))
        size, error, se = (np.asarray(self.panels[key], float) for key in ("n_features", "error", "error_se"))
        if size[-1] < sizes.max():  # no larger model did better
            size, error, se = np.r_[size, sizes.max()], np.r_[error, error[-1]], np.r_[se, se[-1]]
        (tried,) = ax.plot(sizes, errors, ".", color=GREY, markersize=4)
        ax.fill_between(
            size, np.maximum(error - se, 0), error + se, step="post", color=BLUE, alpha=0.15, lw=0
        )
        (self.line_,) = ax.plot(size, error, color=BLUE, drawstyle="steps-post")
        (chosen,) = ax.plot(sizes[self.best_index], errors[self.best_index], "D", color=ACCENT, mec="white")
        chosen.set(markersize=8, clip_on=False, zorder=3)
        ax.set_xscale("symlog", linthresh=1, linscale=0.3)
        ax.set(xlabel="Features in the model", ylabel="Inner cross-validated error", ylim=(0, None))
        log_ticks(ax, 1, max(np.nanmax(sizes), 10))
        ax.set_xlim(left=-0.3)
        percent_ticks(ax.yaxis)
        names = ["candidate", "best up to this size, ± 1 s.e.", "chosen"]
        ax.legend([tried, self.line_, chosen], names, loc="best", frameon=False)


@dataclass(eq=False)
class PanelDisplay(Display):
    """The nested error of a panel against its size, from an assessment's `panel_errors`, beside its own."""

    panels: Any
    size: float
    error: float

    @classmethod
    def from_assessment(cls, assessment: Any, *, ax: Axes | None = None) -> Self:
        """Plot the assessment of a `SparseLDACV`."""
        if assessment.panel_errors.empty:
            raise ValueError("the assessed estimator has no panels; assess a SparseLDACV")
        return cls(assessment.panel_errors, float(np.median(assessment.n_selected)), assessment.error).plot(
            ax
        )

    def _draw(self, ax: Axes) -> None:
        size, error, low, high = self.panels[["n_features", "error", "low", "high"]].to_numpy(float).T
        ax.fill_between(size, low, high, color=BLUE, alpha=0.15, lw=0)
        (self.line_,) = ax.plot(size, error, color=BLUE, marker=".", clip_on=False)
        (own,) = ax.plot(max(self.size, 1), self.error, "D", color=ACCENT, mec="white", ms=8, clip_on=False)
        ax.set(xscale="log", xlabel="Features in the panel", ylabel="Nested error", ylim=(0, None))
        log_ticks(ax, 1, max(size[-1], self.size, 10))
        percent_ticks(ax.yaxis)
        ax.legend(
            [self.line_, own], ["panel, with its 95% interval", "this model"], loc="best", frameon=False
        )


@dataclass(eq=False)
class PathDisplay(Display):
    """Each feature's weight, the norm of its row of B in standard units, as the penalty is relaxed.

    `weights` is (alphas, features), with the features to name first. `alpha` is the model's own.
    """

    alphas: Floats
    weights: Floats
    names: Sequence[str]
    alpha: float

    @classmethod
    def from_estimator(
        cls, estimator: Any, X: Any, y: Any, *, names: Sequence[str] | None = None, ax: Axes | None = None
    ) -> Self:
        """Solve the path on the estimator's training data, down to a little past its alpha."""
        check_order(X, y=y)
        model, table = estimator.model_, as_table(by_name(estimator, X))
        screen = getattr(estimator, "screen_", None)
        kept = np.arange(table.shape[1]) if screen is None else screen.kept
        penalties = read_penalty_weights(estimator.penalty_weights, table)
        penalties[covariate_features(estimator)] = 0.0
        with threads(estimator.n_jobs):
            coding, coded = coded_table(model, table, kept)
            settings: dict[str, Any] = {
                "ridge": model.ridge,
                "penalty_weights": penalties[coding.features],
                "standardize": estimator.standardize,
                "tol": PATH_TOL,
                "n_jobs": estimator.n_jobs,
            }
            top = scoring_path(coded, y, 1, **settings).alphas[0] or 1.0
            alphas = np.geomspace(top, np.clip(0.7 * model.alpha, top / 1000, top / 2), PATH_POINTS)
            path = scoring_path(coded, y, alphas, **settings)
            columns = np.unique(np.concatenate(path.rows))
            sd = coded.matrix.take(columns).moments([Rows.everything(len(table))])[0].sd
        weights = np.zeros((len(alphas), len(columns)))
        for row, selected, values in zip(weights, path.rows, path.values, strict=True):
            row[columns.searchsorted(selected)] = np.linalg.norm(values, axis=1)
        weights *= sd
        order = np.lexsort((-weights[-1], -weights[np.abs(alphas - model.alpha).argmin()]))[:MOST_PATHS]
        shown = column_names(
            coding.take(columns[order]), feature_names(estimator) if names is None else names
        )
        return cls(alphas, weights[:, order], shown, model.alpha).plot(ax)

    def _draw(self, ax: Axes) -> None:
        rest = self.weights[:, NAMED_PATHS:]
        # One line with gaps is much quicker than a line for each feature.
        gapped = np.vstack([rest, np.full(rest.shape[1], np.nan)])
        ax.plot(np.tile([*self.alphas, np.nan], rest.shape[1]), gapped.T.ravel(), color=GREY, linewidth=0.7)
        self.lines_ = [
            ax.plot(self.alphas, weights, markevery=[-1], clip_on=False, **class_style(j))[0]
            for j, weights in enumerate(self.weights.T[:NAMED_PATHS])
        ]
        chosen = ax.axvline(self.alpha, color="black", linestyle="--", linewidth=1)
        ax.set(xscale="log", xlabel="Penalty (alpha)", ylabel="Weight", ylim=(0, None))
        log_ticks(ax, self.alphas.min(), self.alphas.max())
        ax.set_xlim(self.alphas.max() * 1.02, self.alphas.min())
        name_legend(ax, [*self.lines_, chosen], [*self.names[:NAMED_PATHS], "chosen penalty"])


@dataclass(eq=False)
class StabilityDisplay(Display):
    """The share of outer folds that selected each feature. Hollow bars are not `in_model`."""

    frequency: Floats
    names: Sequence[str]
    in_model: Mask

    @classmethod
    def from_assessment(
        cls,
        assessment: Any,
        estimator: Any = None,
        *,
        names: Sequence[str] | None = None,
        top: int = 20,
        ax: Axes | None = None,
    ) -> Self:
        """Plot the `top` most frequent features. A fitted `estimator` names them and marks its own."""
        if assessment.selection_frequency is None:
            raise ValueError("the assessed estimator does not select features")
        frequency = np.asarray(assessment.selection_frequency)
        in_model = frequency > 0 if estimator is None else estimator.get_support()
        order = np.lexsort((~in_model, -frequency))[: min(top, np.count_nonzero((frequency > 0) | in_model))]
        known = feature_names(estimator) if names is None and estimator is not None else names
        shown = [f"x{j}" if known is None else known[j] for j in order]
        return cls(frequency[order], shown, in_model[order]).plot(ax)

    def _draw(self, ax: Axes) -> None:
        places = np.arange(len(self.names))
        fills = [BLUE if own else "white" for own in self.in_model]
        self.bars_ = ax.barh(places, self.frequency, height=0.65, color=fills, edgecolor=BLUE)
        name_ticks(ax.yaxis, places, self.names)
        ax.set(xlim=(0, 1.01), ylim=(max(len(places), 8) - 0.4, -0.6), xlabel="Folds that selected it")
        percent_ticks(ax.xaxis)
