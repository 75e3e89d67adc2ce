"""Seeded data sets, and readers for the real ones."""

import numpy as np
import pandas as pd
from scipy import sparse


def planted(n=60, p=200, n_classes=3, *, markers=6, shift=2.5, seed=0):
    """Gaussian noise whose first columns are each raised in one class.

    Values are multiples of 2⁻¹⁰, so that they survive float32 and a large offset exactly.
    """
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.arange(n) % n_classes)
    X = rng.normal(size=(n, p))
    for j in range(min(markers, p)):
        X[:, j] += shift * (y == j % n_classes)
    return np.round(X * 1024) / 1024, y


def counts(n=60, p=80, *, seed=0):
    """Small whole numbers, mostly zero, that every storage kind holds exactly. Some are only 0 to 1 or 2."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.arange(n) % 3)
    rates = np.tile(rng.uniform(0.2, 3.0, p), (n, 1))
    for j in range(6):
        rates[:, j] += 4.0 * (y == j % 3)
    X = (rng.poisson(rates) * (rng.random((n, p)) < 0.8)).astype(float)
    X[:, 4::7], X[:, 5::7] = np.minimum(X[:, 4::7], 2), X[:, 5::7] > 0
    return X, y


def mixed_frame(n=120, *, seed=0):
    """Numbers, text, categories and booleans, with gaps; `dose` and `site` mark the classes."""
    rng = np.random.default_rng(seed)
    y = np.array(["flu", "cold", "well"])[rng.permutation(np.arange(n) % 3)]
    frame = pd.DataFrame(
        {
            "dose": rng.normal(size=n) + 4 * (y == "flu"),
            "site": np.where(y == "cold", "nose", rng.choice(["arm", "leg", "ear"], n)).astype(object),
            "grade": pd.Categorical(rng.choice(["low", "mid", "high"], n), ["low", "mid", "high", "unused"]),
            "smoker": rng.random(n) < 0.4,
            "age": rng.integers(20, 80, n),
            "mass": rng.normal(70, 10, n),
        }
    )
    for name in ("site", "grade", "mass"):
        frame.loc[rng.choice(n, 6, replace=False), name] = None
    return frame, y


def real(shared, name):
    """X and y of a set in the shared folder."""
    table = shared / "data" / f"{name}.csv.gz"
    if table.exists():
        frame = pd.read_csv(table, keep_default_na=False, na_values=[""])
        return frame.drop(columns="class"), frame["class"].to_numpy()
    with np.load(shared / "data" / f"{name}.npz") as data:
        if "X" not in data:
            parts = data["data"], data["indices"], data["indptr"]
            return sparse.csr_array(parts, shape=tuple(data["shape"])), data["y"]
        X = data["X"]
        return (np.where(X < 0, np.float32("nan"), X) if name == "hapmap3" else X), data["y"]


def sparse_counts(n, p, density, seed=0):
    """Three classes with one marker each, among counts of which that share is not zero."""
    rng = np.random.default_rng(seed)
    y = np.arange(n) % 3
    X = np.where(rng.random((n, p)) < density, rng.integers(1, 40, (n, p)), 0.0)
    X[:, :3] += 60 * (y[:, None] == np.arange(3))
    return X, y
