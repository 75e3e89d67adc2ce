"""The end of the path: α = 0."""

import numpy as np
from scipy.linalg import pinvh

from widesift._runtime.threads import spans
from widesift.scoring.problem import Problem, Solutions
from widesift.scoring.solvers.pools import make_pool

# Each round of refinement wins back digits that the normal equations lose.
REFINEMENTS = 3


def least_squares(problem: Problem) -> Solutions:
    """The solution of least norm in standard units, from the smaller of XᵀX and XXᵀ.

    Its certificate is that of the normal equations: the largest |x_jᵀR| / (‖x_j‖ ‖Y‖).
    """
    design = problem.design
    usable = np.isfinite(problem.weights)
    columns = (usable & (problem.leader == np.arange(len(usable)))).nonzero()[0]
    lengths = problem.lengths
    unit = 1 / lengths[columns, None]
    by_features = len(columns) <= design.shape[0]
    if by_features:
        gram = make_pool(problem, columns).gram(np.arange(len(columns)))[0] * unit * unit.T
    else:
        blocks = (
            problem.project(design.columns(columns[span])) * unit[span] for span in spans(len(columns), 1024)
        )
        gram = np.zeros((design.shape[0], design.shape[0]))
        for block in blocks:
            gram += block.T @ block
    inverse = pinvh(gram) if len(columns) else gram

    B, R = np.zeros((len(columns), problem.q)), problem.Y
    for _ in range(REFINEMENTS):
        if by_features:
            B += unit * (inverse @ (unit * design.cross(R)[:, columns].T))
        else:
            B += unit**2 * design.cross(problem.project(R @ inverse))[:, columns].T
        fitted = problem.fitted(columns, B[None])
        R = problem.Y - problem.project(fitted[0])
    slopes = design.gradient_norms(R[None])[:, usable] / lengths[usable]
    gaps = slopes.max(axis=1, initial=0.0) / np.sqrt(problem.n * problem.q)
    return problem.solutions(np.zeros(1), columns, B[None], gaps, fitted)
