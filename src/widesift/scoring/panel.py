"""A few columns that imitate a larger solution.

A convex penalty shrinks and selects with one knob, so its small solutions are poor. The fitted scores of a
larger one are the class scores with much of the noise taken out, and a forward search for the columns that
reproduce them overfits less than one on the labels. "Projective inference in high-dimensional problems:
prediction and feature selection" describes the idea.
"""

import numpy as np

from widesift._types import Floats, Index
from widesift.scoring.problem import Problem, Solutions

# The search looks at the reference's strongest columns, and at the best single ones.
MOST_OF_REFERENCE, BEST_SINGLES = 2000, 300
# Its ridge, on correlations, is this over √n, up to the second figure.
RIDGE_SCALE, MOST_RIDGE = 5.0, 0.25
# Two classes at a squared distance D² count as confused in proportion to exp(-D² / this) / D. With 8 that
# is the slope of their error rate, but training distances look about twice what they are.
CONFUSION_SCALE = 16.0
# A column that adds less than this share of a class score's variance adds nothing.
NO_GAIN = 1e-12


class ForwardSearch:
    """Takes one column at a time, by extending a Cholesky factor of the correlations plus the ridge."""

    def __init__(self, problem: Problem, reference: Solutions) -> None:
        self.problem, self.reference, design = problem, reference, problem.design
        self.columns = columns = _candidates(problem, reference)
        self.ridge, self.unit = (
            min(RIDGE_SCALE / np.sqrt(problem.n), MOST_RIDGE),
            1 / problem.lengths[columns],
        )
        fitted = problem.project(problem.fitted(reference.columns, reference.coefs)[0])
        target = np.linalg.lstsq(fitted.T, problem.Y.T, rcond=1e-8)[0].T @ fitted / np.sqrt(problem.n)
        self._values: Floats | None = None
        if design.shape[0] < len(columns):
            self._values = problem.project(design.columns(columns)) * self.unit[:, None]
            self.cross, squares = self._values @ target.T, np.einsum("ij,ij->i", self._values, self._values)
        else:
            gram, products = design.gram(columns, len(columns), np.vstack([target, problem.basis]))
            self.cross, shared = np.split(products * self.unit[:, None], [problem.q], axis=1)
            self._gram = gram * self.unit * self.unit[:, None] - shared @ shared.T
            squares = self._gram.diagonal()
        self.left = squares + self.ridge  # of each column's variance, beside the chosen ones
        self.preference = problem.weights[columns] ** -2.0
        self.inverse_within = np.eye(problem.q)  # of the class scores, given the chosen columns
        self.chosen: list[int] = []
        self._factor, self._explained = np.empty((16, len(columns))), np.empty((16, problem.q))

    def best(self) -> int | None:
        """The place, among `columns`, of the one that would add most."""
        gains = np.einsum("jq,jq->j", self.cross, self.cross) / self.left
        useful = self.preference * (gains > NO_GAIN)
        if not useful.any():
            return None
        if self.problem.q > 1:
            pulls = self.cross @ self.inverse_within
            within = np.maximum(self.left - np.einsum("jq,jq->j", pulls, self.cross), NO_GAIN)
            gains = np.einsum("jq,jq->j", pulls @ self._confusion(), pulls) / within
        merits = gains * useful
        return int((merits >= merits.max() * (1 - 1e-9)).argmax())  # rounding must not break a tie

    def _confusion(self) -> Floats:
        """Σ w (θ_k - θ_l)(θ_k - θ_l)ᵀ over the pairs of classes, where w is how confused they still are."""
        scores, roots = self.problem.scores, np.sqrt(self.problem.counts)
        products = scores @ self.inverse_within @ scores.T - scores @ scores.T
        own = products.diagonal()
        distances = np.maximum(own + own[:, None] - 2 * products, 0.0)
        np.fill_diagonal(distances, np.inf)
        weights = np.exp((distances.min() - distances) / CONFUSION_SCALE) / np.sqrt(1 + distances)
        weights *= roots * roots[:, None]
        return np.asarray((scores.T * weights.sum(axis=1) - scores.T @ weights) @ scores)

    def take(self, place: int) -> None:
        size, pivot = len(self.chosen), np.sqrt(self.left[place])
        if size == len(self._factor):
            self._factor, self._explained = (
                np.vstack([each, each]) for each in (self._factor, self._explained)
            )
        row = self._gram[place] if self._values is None else self._values @ self._values[place]
        row = (row - self._factor[:size, place] @ self._factor[:size]) / pivot
        row[place], explained = pivot, self.cross[place] / pivot
        self._factor[size], self._explained[size] = row, explained
        pull = self.inverse_within @ explained
        self.inverse_within = self.inverse_within + pull * pull[:, None] / (1 - explained @ pull)
        self.cross, self.left = self.cross - row[:, None] * explained, self.left - row * row
        self.left[place], self.preference[place] = 1.0, 0.0
        self.chosen.append(place)

    def solutions(self, counts: list[int]) -> Solutions:
        """The ridge regression of the reference's scores on each of these numbers of the first columns."""
        problem, most = self.problem, max(counts)
        places = np.array(self.chosen[:most], np.intp)
        # The inverse of a triangular factor holds those of its leading blocks.
        inverse = np.linalg.inv(np.triu(self._factor[:most, places]))
        coefs = np.zeros((len(counts), most, problem.q))
        for own, count in zip(coefs, counts, strict=True):
            own[:count] = inverse[:count, :count] @ self._explained[:count]
        order = self.columns[places].argsort()
        coefs = np.ascontiguousarray((coefs * (np.sqrt(problem.n) * self.unit[places, None]))[:, order])
        columns, each = self.columns[places[order]], np.ones(len(counts))
        alphas, gaps = self.reference.alphas * each, self.reference.gaps * each
        fitted = problem.fitted(columns, coefs) if most else np.zeros((len(counts), *problem.Y.shape))
        return problem.solutions(alphas, columns, coefs, gaps, fitted)


def _candidates(problem: Problem, reference: Solutions) -> Index:
    """One of each set of twins, in ascending order."""
    strength = np.linalg.norm(reference.coefs[0], axis=1) * problem.lengths[reference.columns]
    singles = (
        problem.gradient_norms / np.where(problem.lengths > 0, problem.lengths, np.inf) / problem.weights
    )
    best = np.argpartition(-singles, min(BEST_SINGLES, len(singles) - 1))[: BEST_SINGLES + 1]
    columns = np.unique(
        problem.leader[np.append(reference.columns[np.argsort(-strength)[:MOST_OF_REFERENCE]], best)]
    )
    return np.asarray(columns[np.isfinite(problem.weights[columns])])
