"""Equation (4) on one design: the response, the weights, and what follows from them."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from widesift._types import Floats, Index, Mask
from widesift.matrix import Design
from widesift.scoring.array_ops import in_use, product, side_by_side
from widesift.scoring.objective import optimal_scores
from widesift.scoring.twins import N_PROBES, find_twins, probes

# A column that keeps less than this share of its length after a projection lay in the space projected out.
SPANNED = 1e-10


@dataclass(frozen=True)
class Solutions:
    """Solutions at consecutive alphas, on the columns that any of them uses."""

    alphas: Floats
    columns: Index
    coefs: Floats  # (alphas, columns, q), in the design's units
    gaps: Floats
    cross: Floats  # Yᵀ XB / n, (alphas, q, q)
    spread: Floats  # (XB)ᵀ XB / n

    def __len__(self) -> int:
        return len(self.alphas)

    @property
    def selected(self) -> Mask:
        """(alphas, columns)."""
        return in_use(np.ascontiguousarray(self.coefs))

    @classmethod
    def join(cls, parts: Sequence["Solutions"]) -> "Solutions":
        if len(parts) == 1:
            return parts[0]
        columns = np.unique(np.concatenate([part.columns for part in parts]))
        coefs = np.zeros((sum(map(len, parts)), len(columns), parts[0].coefs.shape[2]))
        start = 0
        for part in parts:
            coefs[start : start + len(part), columns.searchsorted(part.columns)] = part.coefs
            start += len(part)
        alphas, gaps, cross, spread = (
            np.concatenate([getattr(part, name) for part in parts])
            for name in ("alphas", "gaps", "cross", "spread")
        )
        return cls(alphas, columns, coefs, gaps, cross, spread)

    def take(self, which: Index | slice) -> "Solutions":
        coefs = np.ascontiguousarray(self.coefs[which])
        used = in_use(coefs).any(axis=0)
        return Solutions(
            self.alphas[which],
            self.columns[used],
            coefs.compress(used, axis=1),
            self.gaps[which],
            self.cross[which],
            self.spread[which],
        )


class Problem:
    """Columns of weight zero are projected out of X and Y, and get their coefficients afterwards.

    Attributes
    ----------
    present : the classes that have any weight, in the order of the rows of `scores`
    weights : the penalty weights; infinite for a column that the solver must leave alone
    leader : the column that stands for each column among its twins
    lengths, gradient_norms : ‖x_j‖ before any projection, and ‖x_jᵀY‖
    """

    def __init__(self, design: Design, classes: Index, penalty_weights: Floats) -> None:
        self.design, self.n, rows = design, design.n, design.rows
        counts = np.bincount(classes, rows.weights)
        self.present = counts.nonzero()[0]
        self.counts = counts[self.present]
        self.scores = optimal_scores(self.counts) if len(self.present) > 1 else np.zeros((1, 1))
        self.q = self.scores.shape[1]
        by_class = np.zeros((len(counts), self.q))
        by_class[self.present] = self.scores
        self.response = design.by_class(classes, by_class)

        self.covariates = ((penalty_weights == 0) & (design.inverse_scale > 0)).nonzero()[0]
        self.basis = np.empty((0, design.shape[0]))
        self.lengths = lengths = design.moments.sd * design.inverse_scale * np.sqrt(self.n)
        if len(self.covariates):
            unit = design.columns(self.covariates) / lengths[self.covariates, None]
            left, singular, right = np.linalg.svd(unit, full_matrices=False)
            rank = np.count_nonzero(singular > SPANNED * singular[0])
            self.basis = right[:rank]
            self._from_basis = left[:, :rank] / singular[:rank] / lengths[self.covariates, None]
        self.Y = self.project(self.response)
        self.total = float(np.vdot(self.Y, self.Y))

        products = design.cross(np.concatenate([self.project(probes(design.shape[0])), self.Y]))
        signatures, gradient = products[:N_PROBES], products[N_PROBES:]
        usable = (penalty_weights > 0) & (np.abs(signatures).max(axis=0) > SPANNED * lengths)
        self.weights = np.where(usable, penalty_weights, np.inf)
        self.leader = find_twins(signatures, self.weights)
        self.gradient_norms = np.sqrt(np.einsum("ij,ij->j", gradient, gradient))
        self.gradient_norms[self.gradient_norms <= 1e-14 * lengths * np.sqrt(self.n)] = 0.0
        self.alpha_max = float((self.gradient_norms / self.weights).max(initial=0.0)) / self.n

    def project(self, vectors: Floats) -> Floats:
        """Vectors over the rows, less their part in the span of the unpenalised columns."""
        return vectors - (vectors @ self.basis.T) @ self.basis if len(self.basis) else vectors

    def without(self, columns: Index) -> "Problem":
        """The same problem with these columns, and the twins that they stand for, held at zero."""
        other = copy.copy(self)
        other.weights = self.weights.copy()
        other.weights[columns] = other.weights[np.isin(self.leader, columns)] = np.inf
        return other

    def twins(self) -> dict[int, Index]:
        """For each column that stands for others, those others."""
        others = (self.leader != np.arange(len(self.leader))).nonzero()[0]
        others = others[self.leader[others].argsort(kind="stable")]
        leaders, starts = np.unique(self.leader[others], return_index=True)
        return dict(zip(leaders.tolist(), np.split(others, starts)[1:], strict=True))

    def fitted(self, columns: Index, coefs: Floats, values: Floats | None = None) -> Floats:
        """XB for a stack of B, as (alphas, q, rows), from X or the columns' `values`, unprojected."""
        stacked = side_by_side(coefs)
        fitted = (
            self.design.times(columns, stacked) if values is None else product(values.T, stacked).T.copy()
        )
        return fitted.reshape(len(coefs), coefs.shape[2], -1)

    def solutions(
        self, alphas: Floats, columns: Index, coefs: Floats, gaps: Floats, fitted: Floats
    ) -> Solutions:
        """Complete penalised coefficients with those of the unpenalised columns."""
        if len(self.basis):
            remainder = (self.response - fitted) @ self.basis.T
            fitted = fitted + remainder @ self.basis
            columns = np.concatenate([columns, self.covariates])
            coefs = np.concatenate([coefs, self._from_basis @ remainder.transpose(0, 2, 1)], axis=1)
            order = columns.argsort()
            columns, coefs = columns[order], coefs[:, order]
        across = fitted.transpose(0, 2, 1)
        return Solutions(
            alphas, columns, coefs, gaps, self.response @ across / self.n, fitted @ across / self.n
        )
