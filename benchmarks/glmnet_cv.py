"""The tuned peer of `SparseLDACV`: `cv.glmnet` with the grouped multinomial penalty."""

from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from benchmarks.problems import Floats, Matrix
from benchmarks.processes import Adapter, write_arrays, write_matrix
from benchmarks.solvers import r_adapter


@dataclass(frozen=True)
class TunedGlmnet:
    """The model at `lambda.min`."""

    seconds: float  # for the folds and the final fit, but not for loading or prediction
    classes: NDArray[Any]  # sorted
    probabilities: Floats  # a row for each test sample, a column for each class
    n_features: int


def cv_glmnet(
    X: Matrix, y: ArrayLike, folds: ArrayLike, test: Matrix, *, threads: int = 1, limit: float | None = None
) -> TunedGlmnet:
    """Tune on X, where `folds` names each row's inner fold, and predict the rows of `test`.

    Raises TimeoutError after `limit` seconds, and AdapterError if glmnet refuses the data, as it does when
    a training fold has fewer than two samples of a class.
    """
    classes, codes = np.unique(y, return_inverse=True)
    with TemporaryDirectory() as name:
        folder = Path(name)
        write_matrix(folder, "X", X)
        write_matrix(folder, "test", test)
        write_arrays(folder, y=codes, folds=np.unique(folds, return_inverse=True)[1] + 1)
        with Adapter(r_adapter("glmnet_cv.R"), folder, threads) as adapter:
            adapter.answer()
            seconds, n_features = adapter.answer(limit=limit).split()
        probabilities = np.fromfile(folder / "probabilities").reshape(len(classes), -1).T
    return TunedGlmnet(float(seconds), classes, probabilities, int(n_features))
