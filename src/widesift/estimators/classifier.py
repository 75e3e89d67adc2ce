"""What every fitted discriminant model offers."""

from contextlib import nullcontext
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.exceptions import NotFittedError

from widesift._runtime.threads import threads
from widesift._types import Array, Floats, Index, Mask
from widesift.estimators.inputs import check_names, check_width, feature_names, remember_features
from widesift.matrix import Rows, Table, as_table
from widesift.matrix.base import BLOCK_CELLS
from widesift.matrix.table import table_columns
from widesift.recipe.coding import Coding, Levels
from widesift.recipe.labels import Labels, read_labels
from widesift.recipe.model import Model
from widesift.recipe.scale_check import ScaleCheck
from widesift.selection.tuning import Fit


class Discriminant(ClassNamePrefixFeaturesOutMixin, ClassifierMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """A classifier and transformer around a fitted `Model`. Subclasses supply `fit_rows`."""

    is_sparse: ClassVar[bool] = True  # whether the penalty selects features
    n_jobs: int | None
    device: str | None
    n_features_in_: int
    fit_: Fit
    reference_: ScaleCheck
    metadata_: dict[str, Any]

    def fit_rows(self, table: Table, labels: Labels, groups: Any) -> Fit:
        """Fit on the rows that have weight, and store nothing. `assess` calls this, to copy no data."""
        raise NotImplementedError

    def _groups(self, X: Any, table: Table, labels: Labels, groups: Any) -> Any:
        """The groups for the estimator's own folds, if it has any."""
        return None

    def _fit(self, X: Any, y: Any, groups: Any, sample_weight: Any) -> Self:
        table = as_table(X)
        labels = read_labels(y, len(table), sample_weight)
        with threads(self.n_jobs):
            table = table.on(self.device)
            table.check_finite()
            self.fit_ = self.fit_rows(table, labels, self._groups(X, table, labels, groups))
            model = self.fit_.model
            self.reference_ = ScaleCheck.learn(table, labels.rows, model.normalizer, model.coding.inputs)
        self.metadata_ = dict(table.metadata)
        remember_features(self, table)
        labels.warn_of_rare_classes()
        return self

    @property
    def model_(self) -> Model:
        if "fit_" not in vars(self):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet; call fit first.")
        return self.fit_.model

    @property
    def classes_(self) -> Array:
        return self.model_.classes

    @property
    def alpha_(self) -> float:
        return self.model_.alpha

    @property
    def ridge_(self) -> float:
        return self.model_.ridge

    @property
    def gap_(self) -> float:
        return self.model_.gap

    @property
    def levels_(self) -> Levels:
        return self.model_.coding.levels

    @property
    def scalings_(self) -> Floats:
        return self._over_all_columns(self.model_.scalings)

    @property
    def coef_(self) -> Floats:
        model = self.model_
        return self._over_all_columns(_contrast(model.scalings @ model.slopes)).T

    @property
    def intercept_(self) -> Floats:
        model = self.model_
        return _contrast(model.scores(-model.mean[None] @ model.scalings))[0]  # type: ignore[no-any-return]

    @property
    def selected_(self) -> pd.DataFrame:
        model, names = self.model_, feature_names(self)
        twins: list[list[str]] = [[] for _ in range(len(model.coding))]
        for place, twin in model.twins.tolist():
            twins[place].append(names[twin])
        selected = pd.DataFrame(
            {
                "feature": names[model.coding.features],
                "level": model.coding.level_names(),
                "weight": model.weight,
                "marks": model.classes[model.marks],
                "twins": pd.Series(twins, dtype=object),
            }
        )
        return selected.sort_values("weight", ascending=False, kind="stable", ignore_index=True)

    @property
    def normalize_(self) -> str:
        return self.model_.normalizer.method

    @property
    def inputs_(self) -> Index:
        """The features that prediction and its checks read."""
        model = self.model_
        summed = (model.normalizer.measured & (self.normalize_ == "library")).nonzero()[0]
        return np.unique(np.concatenate([model.coding.inputs, self.reference_.features, summed]))

    def check_coverage(self, present: Mask) -> None:
        """Raise `ValueError` if the features that are `present` cannot give the model's library size."""
        self.reference_.check_coverage(np.asarray(present, dtype=bool))

    def check_scale(self, X: Any, present: Mask | None = None) -> None:
        """Raise `ValueError`, with the cause, if X is on another scale than the training data."""
        normalizer, table = self.model_.normalizer, as_table(X)
        check_width(self, table.shape[1])
        if table.names is not None or table.metadata:
            check_names(self, table)
        if table.names is None:
            table = as_table(table, feature_names(self))
        with threads(self.n_jobs):
            found = np.ones(table.shape[1], bool) if present is None else np.asarray(present, dtype=bool)
            self.reference_.check_scale(table, found, normalizer)

    def get_support(self, indices: bool = False) -> Array:
        """A mask of the selected features, or their positions."""
        selected = self.model_.coding.inputs
        mask = np.zeros(self.n_features_in_, dtype=bool)
        mask[selected] = True
        return selected.copy() if indices else mask

    def transform(self, X: Any) -> Floats:
        """The K - 1 canonical variates, strongest first. Axes beyond the model's rank are zero."""
        return self._variates(X)

    def decision_function(self, X: Any) -> Floats:
        """Discriminant scores (n, K), or with two classes the second's less the first's, (n,)."""
        scores = _contrast(self.model_.scores(self._variates(X)))
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict(self, X: Any) -> Array:
        """The class of the highest score."""
        model = self.model_
        return model.classes[model.scores(self._variates(X)).argmax(axis=1)]  # type: ignore[no-any-return]

    def predict_proba(self, X: Any) -> Floats:
        """Class probabilities (n, K), in the order of `classes_`."""
        model = self.model_
        return model.probabilities(model.scores(self._variates(X)))

    def novelty(self, X: Any) -> Floats:
        """Each sample's distance from the nearest class. 97.5% of held-out samples were within 1.

        It is NaN for a model that had no folds to learn that scale from, or that has no features.
        """
        model, table = self.model_, as_table(X)
        check_names(self, table)
        check_width(self, table.shape[1])
        with threads(self.n_jobs):
            table.take(model.coding.inputs).check_finite(model.coding.inputs)
            coded = model.coding.apply(model.inputs(table))
            return model.distances(coded, Rows.everything(len(table))) / model.radius

    def _variates(self, X: Any) -> Floats:
        model = self.model_
        check_names(self, X)
        features = model.coding.inputs
        if model.normalizer.method == "library":
            table = as_table(X)
            check_width(self, table.shape[1])
            with threads(self.n_jobs):
                table.check_finite()
                return model.variates(model.inputs(table))
        raw, width = table_columns(X, features)
        check_width(self, width)
        # Starting threads would take longer than a small prediction.
        small = raw.matrix.stored <= BLOCK_CELLS
        with np.errstate(invalid="ignore"), nullcontext() if small else threads(self.n_jobs):
            variates = model.variates(model.normalizer.apply(raw, features))
        if model.normalizer.method != "none" or not np.isfinite(variates).all():
            raw.check_finite(features)
        return variates

    def _over_all_columns(self, values: Floats) -> Floats:
        """Rows for the selected coded columns, spread among zeros for the others."""
        coding = self.model_.coding
        everything = Coding.of(np.arange(self.n_features_in_), coding.levels)
        spread = np.zeros((len(everything), values.shape[1]))
        spread[everything.features.searchsorted(coding.features) + np.maximum(coding.level, 0)] = values
        return spread

    @property
    def _n_features_out(self) -> int:
        return len(self.classes_) - 1

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags


def _contrast(by_class: Floats) -> Floats:
    """scikit-learn describes two classes by one column: the second less the first."""
    return by_class[:, 1:] - by_class[:, :1] if by_class.shape[1] == 2 else by_class
