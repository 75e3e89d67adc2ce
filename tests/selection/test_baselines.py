"""Signal is what the features add: to the covariates, whatever the priors, by the estimator's own methods."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline

import widesift as ws
from problems import planted
from studies import fit, run, study, summary
from widesift.recipe.guards import checking
from widesift.report.verdict import judge
from widesift.selection.permutations import shuffle_rows

pytestmark = pytest.mark.filterwarnings("ignore:no feature was selected")


def with_age(markers, seed=0):
    X, y = planted(100, 60, 2, markers=markers, seed=seed)
    age = (np.random.default_rng(seed + 50).normal(size=100) + 2 * y).round(3)
    return pd.DataFrame(X).add_prefix("g").assign(age=age), y


@pytest.mark.parametrize("kind", [ws.SparseLDA, ws.SparseLDACV])
def test_the_baseline_is_the_covariates_on_the_same_folds(kind):
    X, y = with_age(0)
    result, alone = (ws.assess(kind(covariates=["age"]), part, y) for part in (X, X[["age"]]))
    assert (result.baseline, alone.baseline) == ("covariates", "largest class")
    assert result.baseline_error == alone.error == pytest.approx(0.16, abs=0.06)
    assert (result.has_signal, alone.has_signal) == (False, True)
    assert ws.assess(kind(covariates=["age"]), *with_age(6)).has_signal


@pytest.mark.parametrize("markers", [0, 6])
def test_the_commands_judge_against_the_covariates(tmp_path, markers):
    X, y = with_age(markers)
    fitted = fit(X.assign(label=y), tmp_path, "--covariate", "age", "--repeats", 1)
    X, y = with_age(markers, seed=1)
    X.assign(label=y).to_csv(tmp_path / "new.csv", index=False)
    run("evaluate", tmp_path, tmp_path / "new.csv", "--target", "label", "--out", tmp_path / "new")
    for result in (fitted, summary(tmp_path / "new")):
        assert (result["verdict"] == "signal") == bool(markers)
        assert (result["baseline"], result["baseline_error"]) == ("covariates", pytest.approx(0.16, abs=0.07))


class OwnFit(ws.SparseLDA):
    def fit(self, X, y):
        return super().fit(X, y)


@pytest.mark.parametrize("kind", [ws.SparseLDA, OwnFit])
@pytest.mark.parametrize("form", [pd.DataFrame, np.asarray, sparse.csr_array])
def test_shuffled_labels_keep_their_covariates(kind, form):
    X, y = with_age(0)
    gaps = []

    class Watched(kind):
        def fit_rows(self, table, labels, groups):
            age = np.asarray(table)[:, -1]
            gaps.append(age[labels.codes == 1].mean() - age[labels.codes == 0].mean())
            return super().fit_rows(table, labels, groups)

    result = ws.assess(Watched(covariates=[60]), form(X), y, cv=2, repeats=1, permutations=19, n_jobs=1)
    assert len(gaps) == 2 * 2 * 20
    assert min(gaps) > 1
    assert result.p_value > 0.05


def test_a_group_takes_the_rows_of_one_other():
    groups = np.arange(6).repeat([1, 2, 3, 4, 2, 3])
    source = shuffle_rows(groups % 2, groups, np.random.default_rng(0))
    assert sorted(pd.Series(groups[source]).groupby(groups).unique().map(tuple)) == [(g,) for g in range(6)]


@pytest.mark.parametrize("wrap", [lambda model: model, make_pipeline])
@pytest.mark.parametrize("shift", [1.2, 0])
def test_priors_do_not_move_the_verdict(wrap, shift):
    X, y = planted(80, 30, 2, shift=shift)
    models = ws.SparseLDACV(priors=[0.001, 0.999]), ws.SparseLDACV()
    moved, plain = (ws.assess(wrap(model), X, y, repeats=1) for model in models)
    assert moved.without_priors.error == plain.error
    assert moved.without_priors.log_loss == pytest.approx(plain.log_loss)
    assert moved.error == pytest.approx(0.5, abs=0.05)
    with_them, without = (
        judge(result, model.fit(X, y)) for result, model in zip((moved, plain), models, strict=True)
    )
    assert with_them.finding == without.finding
    assert (with_them.finding == "signal") == bool(shift)


def test_priors_do_not_move_the_verdict_of_the_command(tmp_path):
    result = fit(study(["a", "b"], shift=1.8), tmp_path, "--priors", "a=0.001,b=0.999", "--repeats", 1)
    assert result["verdict"] == "signal"
    assert result["headline"].endswith("before the priors are applied")


def test_a_cohort_can_keep_the_ranking_and_lose_the_cut_off(tmp_path):
    fit(study(["a", "b"], n=90, shift=3), tmp_path, "--repeats", 1)
    cohort = study(["a", "b", "a"], seed=1, n=90, shift=3, prefix="t")
    cohort[["g0", "g1"]] += [-3, 3]
    cohort.to_csv(tmp_path / "new.csv", index=False)
    options = "--target", "label", "--skip-scale-check", "--out", tmp_path / "new"
    run("evaluate", tmp_path, tmp_path / "new.csv", *options)
    result = summary(tmp_path / "new")
    assert result["error"] > 0.6
    assert result["auc"] > 0.95
    assert result["headline"].startswith("The ranking carries over to this cohort, but the cut-off does not")


def test_a_saved_dense_model_can_be_evaluated(tmp_path):
    train = study(["a", "b"])
    ws.save(ws.PenalizedLDA().fit(train.filter(like="g"), train.label), tmp_path / "model.npz")
    study(["a", "b"], seed=1).to_csv(tmp_path / "new.csv", index=False)
    run("evaluate", tmp_path, tmp_path / "new.csv", "--target", "label", "--out", tmp_path / "new")
    assert summary(tmp_path / "new")["verdict"] == "signal"


def test_a_subclass_fits_and_predicts_in_its_own_way():
    class Contrary(ws.SparseLDA):
        def predict(self, X):
            return 1 - super().predict(X)

    class Mistaught(ws.SparseLDACV):
        def fit(self, X, y):
            return super().fit(X, 1 - y)

    X, y = planted(40, 10, 2, shift=20)
    assert [ws.assess(kind(), X, y, repeats=1).error for kind in (ws.SparseLDA, Contrary, Mistaught)] == [
        0,
        1,
        1,
    ]


@pytest.mark.parametrize("n_jobs", [None, 2])
def test_guards_are_off_inside_the_folds(n_jobs):
    seen = []

    class Watched(LogisticRegression):
        def decision_function(self, X):
            seen.append(checking.get())
            return super().decision_function(X)

    ws.assess(Watched(), *planted(40, 10), cv=StratifiedKFold(4), n_jobs=n_jobs)
    assert_array_equal(seen, [False] * 8)
    assert checking.get()
