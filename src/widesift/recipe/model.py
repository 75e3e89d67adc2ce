"""A fitted classifier: everything that prediction needs, frozen."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from widesift._types import Array, Floats, Index
from widesift.matrix import Rows, Table
from widesift.recipe.coding import Coding
from widesift.recipe.normalization import Normalizer
from widesift.recipe.training import Training
from widesift.scoring.problem import Solutions
from widesift.scoring.rule import axis_signs, fit_rules, intercepts, probabilities

# The exponent of the probability link where no folds are there to learn it: near the median of those
# learnt on real data.
DEFAULT_SHARPNESS = 1.5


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
    scalings: Floats  # (columns, K - 1)
    centroids: Floats  # (K, K - 1)
    priors: Floats
    twins: Index  # rows of (selected column, a feature that is its twin)
    sharpness: float
    alpha: float
    ridge: float
    gap: float

    @cached_property
    def offsets(self) -> Floats:
        with np.errstate(divide="ignore"):
            return intercepts(self.centroids, np.log(self.priors))

    def check(self, n_features: int) -> None:
        """Raise unless the arrays fit together, as they might not in a damaged file."""
        size, K = len(self.coding), len(self.classes)
        shapes = [
            array.shape
            for array in (self.coding.level, self.mean, self.scalings, self.centroids, self.priors)
        ]
        if shapes != [(size,), (size,), (size, K - 1), (K, K - 1), (K,)]:
            raise ValueError("its arrays have the wrong shapes")
        finite = all(
            np.isfinite(array).all() for array in (self.mean, self.scalings, self.centroids, self.priors)
        )
        if not finite or not ((self.coding.features >= 0) & (self.coding.features < n_features)).all():
            raise ValueError("its arrays have impossible values")

    def inputs(self, table: Table) -> Table:
        """The normalised features that the model reads, from a table of all the features."""
        libraries = self.normalizer.libraries(table) if self.normalizer.method == "library" else None
        return self.normalizer.apply(table.take(self.coding.inputs), self.coding.inputs, libraries)

    def variates(self, inputs: Table, rows: Rows | None = None) -> Floats:
        """The canonical variates of `inputs`."""
        return self.coding.apply(inputs).times(rows or Rows.everything(len(inputs)), self.mean, self.scalings)

    def scores(self, variates: Floats) -> Floats:
        return np.asarray(variates @ self.centroids.T + self.offsets)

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
    spread = moments.sd * design.gain[columns]
    class_means = np.zeros((K, len(columns)))
    class_means[problem.present] = (
        problem.scores @ design.take(columns).cross(problem.response) / (problem.n * spread)
    )

    features = training.coding.features
    twins = np.isin(problem.leader, problem.leader[columns]).nonzero()[0]
    families: dict[int, list[int]] = {}
    for leader, feature in zip(problem.leader[twins].tolist(), features[twins].tolist(), strict=True):
        families.setdefault(leader, []).append(feature)
    pairs = [
        (place, twin)
        for place, (leader, own) in enumerate(
            zip(problem.leader[columns].tolist(), features[columns].tolist(), strict=True)
        )
        for twin in dict.fromkeys(families[leader])
        if twin != own
    ]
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
        scalings=rules.scalings[0] @ axes,
        centroids=rules.centroids[0] @ axes,
        priors=np.exp(rules.log_priors),
        twins=np.array(pairs, dtype=np.intp).reshape(-1, 2),
        sharpness=sharpness,
        alpha=float(solution.alphas[0]),
        ridge=ridge,
        gap=float(solution.gaps[0]),
    )
