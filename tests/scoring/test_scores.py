"""The optimal scores of Lemma 2."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import widesift as ws
from oracles import responses


def test_two_classes():
    assert_allclose(ws.optimal_scores([2, 8]), [[2.0], [-0.5]])


@pytest.mark.parametrize("counts", [[1, 1], [5, 1, 9], [3, 7, 2, 11, 4], list(range(1, 201))])
def test_scores_are_centred_orthonormal_and_signed(counts):
    theta, counts = ws.optimal_scores(counts), np.array(counts)
    assert_allclose(counts @ theta, 0, atol=1e-9)
    assert_allclose(theta.T @ (counts[:, None] * theta) / counts.sum(), np.eye(len(counts) - 1), atol=1e-12)
    y = np.repeat(np.arange(len(counts)), counts)
    assert_allclose(theta[y], responses(y), rtol=1e-12)
