"""The Gaussian model of "Prediction and estimation consistency of sparse multi-class penalized optimal
scoring": its samples, its true errors and the paper's bounds."""

from widesift.theory.bounds import Bounds
from widesift.theory.covariance import (
    Autoregressive,
    Blocks,
    Covariance,
    Dense,
    Diagonal,
    Equicorrelated,
    LowRank,
)
from widesift.theory.model import ClassModel

__all__ = [
    "Autoregressive",
    "Blocks",
    "Bounds",
    "ClassModel",
    "Covariance",
    "Dense",
    "Diagonal",
    "Equicorrelated",
    "LowRank",
]
