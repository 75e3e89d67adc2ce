"""Small panels, which imitate the most accurate solution that the tuning has found."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from widesift._types import Floats, Index
from widesift.matrix import Rows
from widesift.recipe.fold_paths import PanelSearch
from widesift.recipe.training import Training
from widesift.scoring.problem import Solutions
from widesift.selection.cv_paths import CVPath, HeldOutRows, Validation

# Each size of panel is this many times the last.
GROWTH = np.sqrt(2)
# Past this size, a search gains too little on the path to be worth its time.
LARGEST_PANEL = 400
# The sizes whose error an assessment reports.
ROUND_SIZES = (1, 2, 3, 5, 10, 20, 50, 100)


class Panels:
    """The panels behind some `paths`, of which one at least has selected something."""

    def __init__(self, paths: Sequence[CVPath], held: Validation, refit: bool) -> None:
        source = min(paths, key=lambda path: path.least_loss)
        self.candidate, solutions = source.accurate
        self.trainings, self.held = source.trainings, held
        of_folds = {id(training): own for training, own in zip(self.trainings[1:], solutions, strict=True)}

        @cache
        def final() -> Solutions:
            path = source.penalty.fold_path(source.trainings[0], source.ridge, final=True)
            return path.solve(np.array([source.accurate[0].alpha]))

        def reference(training: Training) -> Solutions:
            return of_folds.get(id(training)) or final()

        self.search = PanelSearch(reference, self.candidate.alpha, refit)

    def path(self, most: int | None) -> CVPath:
        """Panels of up to `most` features, or by default, of up to the size of what they imitate."""
        sizes = _sizes(most or min(int(np.ceil(self.candidate.n_features)), LARGEST_PANEL))
        return CVPath(self.trainings, self.held, self.search, self.candidate.ridge, sizes)

    def labels(self, rows: Rows) -> dict[int, Index]:
        """The classes that the final panel of each round size gives to rows that it was not fitted on."""
        training = self.trainings[0]
        solutions = self.search.fold_path(training, 0.0, final=True).solve(np.array(ROUND_SIZES))
        scores = HeldOutRows(training, rows).scores(solutions, self.held)
        return dict(zip(ROUND_SIZES, scores.argmax(axis=2), strict=True))


def _sizes(most: int) -> Floats:
    steps = np.round(GROWTH ** np.arange(np.log(most) / np.log(GROWTH)))
    return np.unique(np.append(steps[steps < most / 1.1], most))
