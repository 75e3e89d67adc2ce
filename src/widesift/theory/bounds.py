"""Both sides of the deterministic bounds: Theorems 1 and 2, and Corollaries 1 and 2."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from widesift._runtime.threads import spans
from widesift._types import Floats
from widesift.theory.covariance import Covariance

# Cells of XᵀX held at a time: 32 MB.
GRAM_CELLS = 1 << 22
# A fit with a larger duality gap is not the estimator of the theorems. `scoring_path` stops at 1e-6.
LARGEST_GAP = 1e-5


@dataclass(frozen=True, eq=False)
class Bounds:
    """The paper's bounds on one sample.

    Attributes
    ----------
    table : DataFrame
        A row for each inequality: `statement`, `quantity`, its `value`, the `bound`, whether the condition
        on alpha is met (`condition`), and whether value ≤ bound (`holds`, missing where the bound is).
    alpha, noise_level : float
        λ, and ‖XᵀE‖_∞,2 / n. The first row needs alpha ≥ noise_level, and the others twice that.
    covariance_error : float
        The largest entry of |XᵀX/n - Σ_T|.
    gamma : float
        An upper bound on the restricted eigenvalue constant, or NaN if none is known.
    gamma_source : str
        Where `gamma` comes from, or why there is none.
    coef : ndarray of shape (p, K - 1)
        The fit.
    """

    table: pd.DataFrame
    alpha: float
    noise_level: float
    covariance_error: float
    gamma: float
    gamma_source: str
    coef: Floats

    def __str__(self) -> str:
        return (
            f"alpha {self.alpha:.3g}, noise level {self.noise_level:.3g}\n"
            f"restricted eigenvalue constant: {self.gamma_source}\n"
            + str(self.table.to_string(index=False, float_format="{:.3g}".format))
        )


def largest_correlation(X: Floats, R: Floats) -> float:
    """‖XᵀR‖_∞,2 / n."""
    return float(np.linalg.norm(X.T @ R, axis=1).max() / len(X))


def compare(X: Floats, Y: Floats, B: Floats, alpha: float, truth: Floats, total: Covariance) -> Bounds:
    """The bounds for the solution B of equation (4) on centred X, where `truth` is B*."""
    _check_solution(X, Y, B, alpha)
    miss, size, s = B - truth, _mixed_norm(truth), int(truth.any(axis=1).sum())
    noise, epsilon = largest_correlation(X, Y - X @ truth), _covariance_error(X, total)
    low, high = total.eigenvalue_bounds
    gamma, source = _restricted_constant(X, low - 16 * s * epsilon)
    fitted, risk, squares = ((X @ miss) ** 2).sum() / len(X), np.vdot(miss, total @ miss), (miss**2).sum()
    slow, fast = 1.5 * alpha * size + 16 * size**2 * epsilon, gamma * s * alpha**2
    fast_risk = fast * np.minimum(9 / 4 + 36 * gamma * s * epsilon, 57 * high * gamma)
    rows = [
        ("Theorem 1", "in-sample risk", fitted, (alpha + noise) * size),
        ("Theorem 1", "‖B‖₁,₂", _mixed_norm(B), 3 * size),
        ("Corollary 1", "risk", risk, slow),
        ("Corollary 1", "‖B - B*‖²", squares, slow / low),
        ("Theorem 2", "in-sample risk", fitted, 9 / 4 * fast),
        ("Theorem 2", "‖B - B*‖", np.sqrt(squares), 15 / 2 * gamma * np.sqrt(s) * alpha),
        ("Theorem 2", "‖B - B*‖₁,₂", _mixed_norm(miss), 6 * gamma * s * alpha),
        ("Corollary 2", "risk", risk, fast_risk),
    ]
    table = pd.DataFrame(rows, columns=["statement", "quantity", "value", "bound"])
    table["condition"] = alpha >= noise * np.where(table.index == 0, 1, 2)
    table["holds"] = (table["value"] <= table["bound"]).astype("boolean").mask(table["bound"].isna())
    return Bounds(table, alpha, noise, epsilon, gamma, source, B)


def _mixed_norm(B: Floats) -> float:
    return float(np.linalg.norm(B, axis=1).sum())


def _check_solution(X: Floats, Y: Floats, B: Floats, alpha: float) -> None:
    R = Y - X @ B
    shrink = alpha / max(alpha, largest_correlation(X, R))
    loss = np.vdot(R, R) / (2 * len(X))
    dual = shrink * np.vdot(R, Y) / len(X) - shrink**2 * loss
    gap = (loss + alpha * _mixed_norm(B) - dual) / (Y.shape[1] / 2)
    if not gap <= LARGEST_GAP:
        raise ValueError(
            f"coef does not solve the paper's problem at alpha={alpha:.3g} (its duality gap is {gap:.2g}); "
            "take it from scoring_path(..., standardize=False) with no ridge, or leave it out"
        )


def _covariance_error(X: Floats, total: Covariance) -> float:
    n, p = X.shape
    largest = 0.0
    for span in spans(p, max(1, GRAM_CELLS // p)):
        block = X[:, span]
        population = total @ np.eye(p, block.shape[1], -span.start)
        difference = X[:, span.start :].T @ block / n - population[span.start :]
        largest = max(largest, float(np.abs(difference).max()))
    return largest


def _restricted_constant(X: Floats, perturbed: float) -> tuple[float, str]:
    """The better of two upper bounds on γ of Definition 2. Every bound grows with γ, so stays valid.

    On the cone, ‖A‖²₁,₂ ≤ 16s‖A_S‖². So ‖XA‖²/n ≥ `perturbed` ‖A_S‖², where that is λ_min(Σ_T) less 16s
    times the covariance error.
    """
    n, p = X.shape
    smallest = 0.0
    if n > p:
        eigenvalues = np.linalg.eigvalsh(X.T @ X / n)
        smallest = float(eigenvalues[0] - p * np.finfo(float).eps * eigenvalues[-1])
    if max(smallest, perturbed) <= 0:
        return np.nan, "no bound is known, as XᵀX is singular and too far from its expectation"
    origin = "the smallest eigenvalue of XᵀX/n" if smallest >= perturbed else "Σ_T and the covariance error"
    gamma = 1 / max(smallest, perturbed)
    return gamma, f"at most {gamma:.3g}, from {origin}"
