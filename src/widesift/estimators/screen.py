"""The chi-square screen as a scikit-learn selector."""

from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_is_fitted

from widesift._objects import COUNTED_ALLELE
from widesift._runtime.threads import threads
from widesift._types import Floats, Index, Mask
from widesift.estimators.inputs import by_name, check_names, check_width, remember_features
from widesift.matrix import Table, as_table
from widesift.matrix.frames import has_categories, is_frame, select_columns
from widesift.matrix.table import SAMPLE_NAMES, is_dask_array, is_on_gpu
from widesift.recipe.labels import check_order, read_labels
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
        check_order(X, y=y, sample_weight=sample_weight)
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
            self.association_, self.scores_ = found.association, found.scores
            self.n_selected_, self.levels_ = found.n_selected, dict(table.levels)
            self.dosages_ = self._dosages(table, y, sample_weight)
        remember_features(self, table)
        return self

    def _dosages(self, table: Table, y: Any, sample_weight: Any) -> Floats | None:
        """For genotypes, the mean of each kept site, which tells a new file's strand at A/T and C/G sites."""
        if COUNTED_ALLELE not in table.metadata:
            return None
        kept, dosages = self.get_support(indices=True), np.full(table.shape[1], np.nan)
        if len(kept):
            rows = read_labels(y, len(table), sample_weight).rows
            dosages[kept] = table.matrix.take(kept).moments([rows])[0].mean
        # A categorical site holds positions among its levels, which are counts only if none is absent.
        dosages[[j for j, levels in table.levels.items() if levels != ("0", "1", "2")]] = np.nan
        return dosages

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
        """The kept columns, in the same kind of container as X, so that names and alleles go with them."""
        X = by_name(self, X)
        if not (isinstance(X, Table) or is_frame(X) or is_on_gpu(X) or is_dask_array(X)):
            return super().transform(X)
        kept = self.get_support(indices=True)
        check_names(self, X)
        check_width(self, X.shape[1])
        # scikit-learn has no public way to ask what `set_output` chose.
        output = getattr(self, "_sklearn_output_config", {}).get(
            "transform", get_config()["transform_output"]
        )
        if is_frame(X):
            part = select_columns(X, kept)
            stays = output != "default" or hasattr(self, "feature_names_in_") or has_categories(X)
            return part if stays else part.to_numpy()
        part = self._with_training_levels(X[:, kept], kept) if isinstance(X, Table) else X[:, kept]
        return part if output == "default" else _as_frame(as_table(part))

    def _with_training_levels(self, part: Table, kept: Index) -> Table:
        """Number the categories as in training, since another library's step sees only the numbers."""
        known = {j: self.levels_.get(kept[j], levels) for j, levels in part.levels.items()}
        changed = [j for j in known if known[j] != part.levels[j]]
        if not changed:
            return part
        codes = part.matrix.take(np.array(changed)).values().astype(np.float64)
        for j, column in zip(changed, codes.T, strict=True):
            places = np.append(pd.Index(known[j]).get_indexer(pd.Index(part.levels[j])), -1)
            column[:] = places[np.nan_to_num(column, nan=-1).astype(np.intp)]
        columns = np.arange(len(kept))
        columns[changed] = len(kept) + np.arange(len(changed))
        matrix = part.beside(np.where(codes < 0, np.nan, codes)).matrix.take(columns)
        return replace(part, matrix=matrix, levels=known)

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


def _as_frame(table: Table) -> pd.DataFrame:
    frame = pd.DataFrame(np.asarray(table), table.metadata.get(SAMPLE_NAMES) or None)
    for j, levels in table.levels.items():
        frame[j] = pd.Categorical.from_codes(frame[j].fillna(-1).astype(np.intp), pd.Index(levels))
    return frame.rename(columns=str)
