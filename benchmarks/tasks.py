"""The jobs that `threads` and `scaling` run at several sizes."""

import numpy as np
from scipy import sparse

import widesift as ws
from benchmarks import inputs, problems
from benchmarks.harness import Calls, Cost, measure_calls

PANEL_SIZE = 20
PERMUTATIONS = 99
TRAINING_ROWS = 200
# The format of a sparse input, and the share of each column that it keeps, the greatest values.
FORMATS = {
    "SparseLDACV, CSR 20%": (sparse.csr_array, 0.2),
    "SparseLDACV, CSR 30%": (sparse.csr_array, 0.3),
    "SparseLDACV, CSR 80%": (sparse.csr_array, 0.8),
    "SparseLDACV, CSC 30%": (sparse.csc_array, 0.3),
}


def measure_task(name: str, n: int, p: int, n_classes: int, seed: int, threads: int) -> Cost:
    """Measure the named task on simulated data of that shape."""
    return measure_calls(task, name, n, p, n_classes, seed, threads=threads)[name]


def task(name: str, n: int, p: int, n_classes: int, seed: int) -> Calls:
    """Yield the named call. The screen gets float32, and the others float64."""
    if name == "screen":
        values, labels = inputs.noise(n, p, n_classes, seed)
        yield name, lambda: ws.FeatureScreen().fit(values, labels)
    elif name == "predict":
        X, y = problems.simulate(TRAINING_ROWS, p, n_classes, seed)
        model, rows = ws.SparseLDACV().fit(X, y), np.resize(X, (n, p))
        yield name, lambda: model.predict(rows)
    elif name in FORMATS:
        X, y = problems.simulate(n, p, n_classes, seed)
        convert, density = FORMATS[name]
        stored = convert(np.where(np.quantile(X, 1 - density, axis=0) < X, X, 0))
        yield name, lambda: ws.SparseLDACV().fit(stored, y)
    else:
        X, y = problems.simulate(n, p, n_classes, seed)
        calls = {
            "scoring_path": lambda: ws.scoring_path(X, y),
            "SparseLDACV": lambda: ws.SparseLDACV().fit(X, y),
            "assess": lambda: ws.assess(ws.SparseLDACV(), X, y),
            "permutation test": lambda: ws.assess(ws.SparseLDACV(), X, y, permutations=PERMUTATIONS),
            "panel": lambda: ws.SparseLDA(max_features=PANEL_SIZE).fit(X, y),
        }
        yield name, calls[name]
