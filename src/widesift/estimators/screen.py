"""The chi-square screen as a scikit-learn selector."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_is_fitted

from widesift._threads import threads
from widesift._types import Floats, Index, Mask
from widesift.estimators.inputs import check_names, check_width, remember_features
from widesift.matrix import Table, as_table
from widesift.matrix.frames import is_frame, select_columns
from widesift.recipe.arguments import check_choice, check_count, find_features
from widesift.recipe.labels import read_labels
from widesift.screening.cutoffs import FEWEST, ratio_cutoff, textbook_cutoff
from widesift.screening.statistics import associate, rank


class FeatureScreen(SelectorMixin, BaseEstimator):  # type: ignore[misc]
    """Keep the features that are most associated with the class, each taken alone.

    A feature's score is Δ / log J, where Δ is Pearson's χ²/n of its table of classes by J levels.

    Parameters
    ----------
    statistic : "adjusted"
    k : "ratio", "n/log n" or int
        How many to keep. "ratio" cuts at the largest drop between consecutive scores, from the fifth to
        the n-th.
    n_slices : int
        The number of quantile slices of a continuous feature.
    categorical : "auto", or names, positions or a mask
        Numeric features whose values are levels. Text, category and boolean columns always are, and so
        is any column with at most `n_slices` distinct values.
    n_jobs : int, optional
        Threads; by default, every core.

    Attributes
    ----------
    scores_, log_pvalues_, n_levels_ : ndarray of shape (p,)
    ranking_ : ndarray of shape (p,)
        Positions of the features, best first.
    n_selected_ : int
    """

    def __init__(
        self,
        statistic: str = "adjusted",
        *,
        k: int | str = "ratio",
        n_slices: int = 4,
        categorical: Any = "auto",
        n_jobs: int | None = None,
    ) -> None:
        self.statistic = statistic
        self.k = k
        self.n_slices = n_slices
        self.categorical = categorical
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Score the features of X (n, p) against the labels y. Missing values are left out of a table."""
        check_choice("statistic", self.statistic, ("adjusted",))
        if self.k not in ("ratio", "n/log n"):
            check_count("k", self.k, least=0, alternatives="'ratio', 'n/log n' or ")
        n_slices = check_count("n_slices", self.n_slices, least=2)
        table = as_table(X)
        labels = read_labels(y, len(table), sample_weight)
        automatic = isinstance(self.categorical, str) and self.categorical == "auto"
        categorical = None if automatic else find_features("categorical", self.categorical, table)
        with threads(self.n_jobs):
            table.check_finite()
            (self.association_,) = associate(table, labels.codes, [labels.rows], n_slices, categorical)
        self.scores_ = self.association_.adjusted
        if self.k == "ratio":
            best = rank(self.scores_, max(FEWEST, int(labels.rows.total)) + 1)
            self.n_selected_ = ratio_cutoff(self.scores_[best], labels.rows.total)
        else:
            count = textbook_cutoff(labels.rows.total) if isinstance(self.k, str) else self.k
            self.n_selected_ = min(count, table.shape[1])
        remember_features(self, table)
        return self

    @property
    def ranking_(self) -> Index:
        return self.association_.ranking

    @property
    def log_pvalues_(self) -> Floats:
        return self.association_.log_pvalues

    @property
    def n_levels_(self) -> Index:
        return self.association_.n_levels

    def transform(self, X: Any) -> Any:
        """The kept columns of X. A data frame with categorical columns stays a data frame."""
        if not isinstance(X, Table) and not (is_frame(X) and as_table(X).levels):
            return super().transform(X)
        kept = self.get_support(indices=True)
        check_names(self, X)
        check_width(self, X.shape[1])
        return X.take(kept) if isinstance(X, Table) else select_columns(X, kept)

    def _get_support_mask(self) -> Mask:
        check_is_fitted(self)
        mask = np.zeros(len(self.scores_), dtype=bool)
        mask[rank(self.scores_, self.n_selected_)] = True
        return mask

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
