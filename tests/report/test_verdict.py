"""The verdict claims no more than the figures show."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from widesift.report.verdict import judge
from widesift.selection.measures import measure


def measured(confusion):
    pairs = [(k, j) for (k, j), count in np.ndenumerate(confusion) for _ in range(count)]
    names = np.array(list("abc"))[: len(confusion)]
    return measure(*names[np.array(pairs).T], None, names)


def model(selected=(0, 1), covariates=None, balanced=False):
    return SimpleNamespace(
        get_support=lambda indices: np.array(selected),
        covariates=covariates,
        balanced=balanced,
        n_features_in_=9,
        classes_=list("abc"),
    )


@pytest.mark.parametrize(
    ("confusion", "finding", "caution"),
    [
        ([[28, 2], [1, 29]], "signal", None),
        ([[17, 13], [13, 17]], "inconclusive", None),
        ([[14, 16], [15, 15]], "no signal", None),
        ([[95, 0], [5, 0]], "no signal", "unbalanced (95 samples against 5)"),
        ([[170, 30], [1, 19]], "weak signal", "--balanced"),
        ([[30, 0, 0], [0, 30, 0], [0, 0, 2]], "signal", "too small to assess, with under 5 samples: 'c'"),
        ([[30, 0, 0], [0, 30, 0], [20, 0, 10]], "signal", "missed more often than found: 'c'"),
        ([[30, 0], [0, 0]], "inconclusive", None),
    ],
)
def test_findings_and_cautions(confusion, finding, caution):
    verdict = judge(measured(confusion), model())
    assert verdict.finding == finding
    assert caution in " ".join(verdict.cautions) if caution else verdict.cautions == []


def test_a_balanced_model_is_judged_by_its_balanced_error():
    verdict = judge(measured([[170, 30], [1, 19]]), model(balanced=True))
    assert verdict.headline.endswith("10.0% balanced error against 50.0%")


def test_a_low_error_is_not_enough():
    good = measured([[28, 2], [1, 29]])
    assert judge(replace(good, has_signal=False), model(), p_value=0.3).finding == "inconclusive"
    assert judge(good, model(selected=())).finding == "no signal"
    assert "beyond the covariates" in judge(good, model(covariates=[0, 1])).headline
    assert "1 feature and 1 covariate " in judge(good, model(covariates=[1])).headline
