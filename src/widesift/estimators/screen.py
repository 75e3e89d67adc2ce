"""The chi-square screen as a scikit-learn selector."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_is_fitted

from widesift._runtime.threads import threads
from widesift._types import Floats, Index, Mask
from widesift.estimators.inputs import check_names, check_width, remember_features
from widesift.matrix import Table, as_table
from widesift.matrix.frames import has_categories, is_frame, select_columns
from widesift.matrix.table import is_on_gpu
from widesift.recipe.ranking import DEFAULT_FDR, rank_features
from widesift.screening.statistics import rank


@dataclass(eq=False, repr=False)
class FeatureScreen(SelectorMixin, BaseEstimator):  # type: ignore[misc]
    """Keep the features that are most associated with the class, each taken alone.

    A feature's score is Δ / log J, where Δ is Pearson's χ²/n of its table of classes by J levels.

    Parameters
    ----------
    statistic : "adjusted", "pearson" or "pvalue"
        Δ / log J, Δ itself, or -log of the chi-square test's p-value.
    k : "ratio", "n/log n", "fdr" or int
        How many to keep. "ratio" cuts at the largest drop between consecutive scores, from the fifth to
        the n-th. "fdr" keeps the most whose false discovery rate, judged by shuffled labels, is `fdr`.
    fdr : float
    n_slices : int, or one for each feature
        The number of quantile slices of a continuous feature.
    categorical : "auto", or names, positions or a mask
        Numeric features whose values are levels. Text, category and boolean columns always are, and so
        is any column with at most `n_slices` distinct values.
    random_state : int, generator or None
        Seeds the shuffles of k="fdr".
    n_jobs : int, optional
        Threads; by default, every core.
    device : "cpu" or "cuda", optional
        Where the passes over X run; by default, where X is. "cuda" copies X to the GPU, and needs CuPy.

    Attributes
    ----------
    scores_, log_pvalues_, n_levels_ : ndarray of shape (p,)
    ranking_ : ndarray of shape (p,)
        Positions of the features, best first.
    n_selected_ : int
    """

    statistic: str = "adjusted"
    _: KW_ONLY
    k: int | str = "ratio"
    fdr: float = DEFAULT_FDR
    n_slices: Any = 4
    categorical: Any = "auto"
    random_state: Any = 0
    n_jobs: int | None = None
    device: str | None = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Score the features of X (n, p) against the labels y. Missing values are left out of a table."""
        table = as_table(X)
        with threads(self.n_jobs):
            found = rank_features(
                table.on(self.device),
                y,
                sample_weight,
                statistic=self.statistic,
                k=self.k,
                fdr=self.fdr,
                n_slices=self.n_slices,
                random_state=self.random_state,
                categorical=self.categorical,
            )
        self.association_, self.scores_, self.n_selected_ = found.association, found.scores, found.n_selected
        remember_features(self, table)
        return self

    @property
    def ranking_(self) -> Index:
        return rank(self.scores_)

    @property
    def log_pvalues_(self) -> Floats:
        return self.association_.log_pvalues

    @property
    def n_levels_(self) -> Index:
        return self.association_.n_levels

    def transform(self, X: Any) -> Any:
        """The kept columns of X. A data frame with categorical columns stays a data frame."""
        if not (isinstance(X, Table) or is_frame(X) or is_on_gpu(X)):
            return super().transform(X)
        kept = self.get_support(indices=True)
        check_names(self, X)
        check_width(self, X.shape[1])
        if isinstance(X, Table):
            return X.take(kept)
        if is_on_gpu(X):
            return X[:, kept]
        part = select_columns(X, kept)
        return part if has_categories(X) else part.to_numpy()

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
