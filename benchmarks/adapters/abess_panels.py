"""For each size, the labels of abess's best subset of that size."""

import sys
from pathlib import Path

import numpy as np
from abess import MultinomialRegression

from benchmarks.adapters.serving import read_matrix

if __name__ == "__main__":
    folder = Path(sys.argv[1])
    X, test, y = read_matrix(folder, "X"), read_matrix(folder, "test"), np.fromfile(folder / "y").astype(int)
    X, test = (each if isinstance(each, np.ndarray) else each.toarray() for each in (X, test))
    mean, sd = X.mean(axis=0), X.std(axis=0)
    X, test = ((each - mean)[:, sd > 0] / sd[sd > 0] for each in (X, test))
    sizes = np.minimum(np.fromfile(folder / "sizes").astype(int), X.shape[1])
    labels = [MultinomialRegression(support_size=[size]).fit(X, y).predict(test) for size in sizes]
    np.array(labels, float).tofile(folder / "labels")
    print("done", flush=True)
