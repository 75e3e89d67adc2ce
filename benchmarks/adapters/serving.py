"""What the Python adapters share: the input, standardising, the clock and the protocol."""

import sys
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Floats = NDArray[np.float64]
NO_LIMIT = 10**8  # iterations: at a set tolerance, only that tolerance or the clock stops a peer


@dataclass(frozen=True)
class Task:
    """A path to compute, from raw X."""

    X: Any  # a C-ordered array, or CSR
    y: NDArray[np.intp]
    Y: Floats
    alphas: Floats

    @property
    def response(self) -> Floats:
        """Y, as a vector if there are two classes: the peers have faster code for the plain lasso."""
        return self.Y[:, 0].copy() if self.Y.shape[1] == 1 else np.asfortranarray(self.Y)


def standardise(X: Floats) -> tuple[Floats, Floats]:
    """Return X centred and scaled, in Fortran order, and the scales. It makes one copy."""
    Z = np.array(X, order="F")
    Z -= Z.mean(axis=0)
    scale = np.sqrt(np.einsum("ij,ij->j", Z, Z) / len(Z))
    Z *= 1 / scale
    return Z, scale


def scale_sparse(X: sparse.csr_matrix) -> tuple[sparse.csc_matrix, Floats, Floats]:
    """Return X scaled but not centred, as CSC, and the means and scales of X."""
    n, p = X.shape
    mean = np.bincount(X.indices, X.data, p) / n
    scale = np.sqrt(np.bincount(X.indices, X.data**2, p) / n - mean**2)
    Z = X.tocsc()
    Z.data /= np.repeat(scale, np.diff(Z.indptr))
    return Z, mean, scale


def in_raw_units(coefs: Iterable[Floats], scale: Floats) -> Iterable[Floats]:
    """Lazily turn coefficients of standardised columns into (p, K - 1) arrays in X's units."""
    return (coef.reshape(len(scale), -1) / scale[:, None] for coef in coefs)


def read_matrix(folder: Path, name: str) -> Any:
    """Return an array, or CSR if it was written as such."""

    def read(part: str, dtype: type = float) -> NDArray[Any]:
        return np.fromfile(folder / f"{name}.{part}").astype(dtype, copy=False)

    n, p = read("shape", int)
    if (folder / f"{name}.indptr").exists():
        return sparse.csr_matrix((read("data"), read("indices", int), read("indptr", int)), (n, p))
    return read("data").reshape(n, p)


def _read_task(folder: Path) -> Task:
    y, response, alphas = (np.fromfile(folder / name) for name in ("y", "response", "alphas"))
    return Task(read_matrix(folder, "X"), y.astype(int), response.reshape(len(y), -1), alphas)


def serve(package: str, solve: Callable[[Task, float | None], Iterable[Floats]]) -> None:
    """Time `solve(task, tol)` on request, where a `tol` of None means the solver's defaults.

    `solve` returns a lazy iterable of coefficients, so that converting them is not timed.
    """
    answers, sys.stdout = sys.stdout, sys.stderr
    folder = Path(sys.argv[1])
    task = _read_task(folder)
    coefs = solve(replace(task, alphas=task.alphas[:2]), None)
    print(f"{version(package)} (NumPy {np.__version__})", file=answers, flush=True)
    for request in map(str.strip, sys.stdin):
        if request == "save":
            with (folder / "records").open("wb") as file:
                for step, coef in enumerate(coefs):
                    where = np.nonzero(coef)
                    np.column_stack([np.full(len(where[0]), step), *where, coef[where]]).tofile(file)
            print("saved", file=answers, flush=True)
        else:
            coefs = ()  # free the last path before the clock starts
            start = time.perf_counter()
            coefs = solve(task, None if request == "default" else float(request))
            print(time.perf_counter() - start, file=answers, flush=True)
