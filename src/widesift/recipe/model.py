"""A fitted classifier: everything that prediction needs, frozen."""

from dataclasses import dataclass

import numpy as np

from widesift._runtime.threads import parallel_map, spans
from widesift._types import Array, Floats, Index
from widesift.matrix import Matrix, Rows, Table
from widesift.matrix.base import BLOCK_CELLS
from widesift.recipe.coding import Coding
from widesift.recipe.normalization import Normalizer
from widesift.recipe.training import Training
from widesift.scoring.problem import Problem, Solutions
from widesift.scoring.rule import axis_signs, fit_rules, intercepts, probabilities

# The exponent of the probability link where no folds are there to learn it: near the median of those
# learnt on real data.
DEFAULT_SHARPNESS = 1.5
# In distances, at least this share of a column's variance counts as within classes.
LEAST_WITHIN = 0.05


@dataclass(frozen=True)
class Prediction:
    variates: Floats
    scores: Floats
    probabilities: Floats


@dataclass(frozen=True, eq=False)
class Model:
    """Arrays over columns cover only the selected coded columns."""

    classes: Array
    normalizer: Normalizer
    coding: Coding
    mean: Floats
    sd: Floats
    weight: Floats  # the norm of each column's row of B, in standard units
    class_means: Floats  # (K, columns), in standard units
    marks: Index  # the class that differs most clearly from the rest; of two, the higher
    within: Floats  # the within-class standard deviation, in standard units
    scalings: Floats  # (columns, K - 1)
    centroids: Floats  # (K, K - 1)
    slopes: Floats  # (K - 1, K): the scores of the classes are variates @ slopes + offsets
    offsets: Floats
    priors: Floats
    twins: Index  # rows of (selected column, a feature that is its twin)
    sharpness: float
    alpha: float
    ridge: float
    gap: float
    radius: float = np.nan  # the `distances` of all but a few held-out samples are within this
    restacked: bool = False  # whether `slopes` and `offsets` were learnt out of fold
    prior_shift: Floats | None = None  # the part of `offsets` that the user's priors added

    def check(self, n_features: int) -> None:
        """Raise unless the arrays fit together, as they might not in a damaged file."""
        size, K = len(self.coding), len(self.classes)
        shapes = [
            array.shape for array in (self.coding.level, self.mean, self.scalings, self.slopes, self.offsets)
        ]
        if shapes != [(size,), (size,), (size, K - 1), (K - 1, K), (K,)]:
            raise ValueError("its arrays have the wrong shapes")
        finite = all(
            np.isfinite(array).all() for array in (self.mean, self.scalings, self.slopes, self.priors)
        )
        finite = finite and bool((self.offsets < np.inf).all()) and self.sharpness > 0
        if not finite or not ((self.coding.features >= 0) & (self.coding.features < n_features)).all():
            raise ValueError("its arrays have impossible values")

    def inputs(self, table: Table) -> Table:
        """The normalised features that the model reads, from a table of all the features."""
        libraries = self.normalizer.libraries(table) if self.normalizer.method == "library" else None
        return self.normalizer.apply(table.take(self.coding.inputs), self.coding.inputs, libraries)

    def variates(self, inputs: Table, rows: Rows | None = None) -> Floats:
        """The canonical variates of `inputs`."""
        return self.coding.apply(inputs).times(rows or Rows.everything(len(inputs)), self.mean, self.scalings)

    def predict(self, table: Table, rows: Rows) -> Prediction:
        """Classify some rows of a table of all the features, unchecked."""
        variates = self.variates(self.inputs(table), rows)
        scores = self.scores(variates)
        return Prediction(variates, scores, self.probabilities(scores))

    def scores(self, variates: Floats) -> Floats:
        return np.asarray(variates @ self.slopes + self.offsets)

    def distances(self, coded: Matrix, rows: Rows) -> Floats:
        """How far each sample is from the nearest class: the root mean square over the selected columns.

        The unit is the within-class standard deviation. The axes would not do: they are chosen to ignore
        everything that does not separate the known classes.
        """
        if len(self.coding) == 0:
            return np.zeros(len(rows))
        means = self.class_means[self.priors > 0] / self.within

        def nearest(span: slice) -> Floats:
            Z = coded.centred(rows.index[span], self.mean) / (self.sd * self.within)
            squares = ((means**2).sum(axis=1) - 2 * Z @ means.T).min(axis=1) + np.einsum("ij,ij->i", Z, Z)
            return np.asarray(np.sqrt(np.maximum(squares, 0.0) / len(self.coding)))

        return np.concatenate(
            parallel_map(nearest, spans(len(rows), max(64, 8 * BLOCK_CELLS // len(self.coding))))
        )

    def probabilities(self, scores: Floats) -> Floats:
        if len(self.coding) == 0:
            return np.tile(self.priors, (len(scores), 1))
        return probabilities(scores, self.sharpness)


def build_model(
    training: Training,
    solution: Solutions,
    classes: Array,
    priors: Floats | None,
    ridge: float,
    sharpness: float,
) -> Model:
    """The classifier of a single solution."""
    problem, columns, K = training.problem, solution.columns, len(classes)
    design = problem.design
    rules = fit_rules(problem, solution, K, priors)
    moments = design.moments.take(columns)
    spread = moments.sd * design.inverse_scale[columns]
    class_means = np.zeros((K, len(columns)))
    class_means[problem.present] = (
        problem.scores @ design.take(columns).cross(problem.response) / (problem.n * spread)
    )

    odds = problem.counts / np.maximum(problem.n - problem.counts, 1e-300)
    contrast = class_means[problem.present] * np.sqrt(odds)[:, None]

    # Pad to K - 1 axes, which a fold that lacks a class does not have.
    axes = axis_signs(rules.centroids[0])[:, None] * np.eye(problem.q, K - 1)
    return Model(
        classes=classes,
        normalizer=training.normalizer,
        coding=training.coding.take(columns),
        mean=moments.mean,
        sd=moments.sd,
        weight=np.linalg.norm(solution.coefs[0], axis=1) * spread,
        class_means=class_means,
        marks=problem.present[(contrast if len(contrast) == 2 else np.abs(contrast)).argmax(axis=0)],
        within=np.sqrt(
            np.maximum(1 - problem.counts @ class_means[problem.present] ** 2 / problem.n, LEAST_WITHIN)
        ),
        scalings=rules.scalings[0] @ axes,
        centroids=rules.centroids[0] @ axes,
        slopes=(rules.centroids[0] @ axes).T.copy(),
        offsets=intercepts(rules.centroids[0], rules.log_priors),
        priors=np.exp(rules.log_priors),
        twins=_twins(problem, columns, training.coding.features),
        sharpness=sharpness,
        alpha=float(solution.alphas[0]),
        ridge=ridge,
        gap=float(solution.gaps[0]),
    )


def _twins(problem: Problem, columns: Index, features: Index) -> Index:
    families, leaders = problem.twins(), problem.leader[columns]
    pairs = [
        (place, twin)
        for place in np.isin(leaders, list(families)).nonzero()[0].tolist()
        for twin in np.unique(features[np.append(families[leaders[place]], leaders[place])]).tolist()
        if twin != features[columns[place]]
    ]
    return np.array(pairs, dtype=np.intp).reshape(-1, 2)
