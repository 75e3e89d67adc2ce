"""Related samples share a fold, though no one says that they are related."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline

import widesift as ws
from problems import counts, planted, real, sparse_counts
from studies import fit, run, study, summary
from widesift.matrix import as_table
from widesift.recipe.labels import read_labels
from widesift.selection import grouping
from widesift.selection.subjects import is_subject_name

pytestmark = pytest.mark.filterwarnings("ignore:no feature was selected")


def replicated(subjects=34, p=200, times=3, noise=0.3):
    """Noise, with several samples of each subject, in no order."""
    X, y = planted(subjects, p, 2, markers=0)
    rng = np.random.default_rng(1)
    groups = pd.factorize(rng.permutation(np.arange(subjects).repeat(times)))[0]
    return X[groups] + noise * rng.normal(size=(len(groups), p)), y[groups], groups


def found(X, y, weights=None):
    return grouping.find_groups(X, as_table(X), read_labels(y, len(y), weights), None).groups


def sheet(X, y, **columns):
    return pd.DataFrame(X.round(3)).add_prefix("g").assign(**columns, label=y)


@pytest.mark.parametrize(
    "design",
    [
        {"noise": 0},
        {"noise": 0, "p": 6},
        {"noise": 0, "times": 30},
        {"noise": 0.3},
        {"noise": 0.8, "p": 3000},
        {"subjects": 8, "times": 10},
    ],
    ids=str,
)
def test_copies_are_found(design):
    X, y, groups = replicated(**design)
    assert_array_equal(found(X, y), groups)


def test_copies_among_many_rows_are_found():
    X, y, groups = replicated(3000, 300, noise=0.2)
    assert pd.Series(found(X, y)).groupby(groups).nunique().mean() < 1.01
    assert len(set(found(X, y))) == pytest.approx(3000, rel=0.01)


def test_every_storage_gives_the_same_groups(store):
    X, y = counts()
    rows = np.r_[:60, :20]
    assert_array_equal(found(store(X[rows]), y[rows]), rows)


def test_rows_without_weight_are_no_copies():
    X, y = planted()
    rows = np.r_[:60, :20]
    assert found(X[rows], y[rows], np.arange(80) < 60) is None


@pytest.mark.parametrize("p", [1, 2, 5, 12])
def test_narrow_data_has_equal_and_close_rows_by_nature(p):
    rng, y = np.random.default_rng(0), np.arange(1500) % 2
    assert found(rng.integers(2, size=(1500, p)), y) is None
    assert found(rng.normal(size=(1500, p)), y) is None


def test_empty_rows_and_tight_classes_are_no_copies():
    X, y = sparse_counts(200, 300, 0.005)
    X[:30] = 0
    assert found(X, y) is None
    assert found(*planted(30, 200, 5, markers=200, shift=30)) is None


@pytest.mark.parametrize(
    ("name", "least"), [("prostate", 102), ("pbmc_facs", 3774), ("orl_faces", 390), ("coffee_ftir", 40)]
)
def test_real_sets_are_not_lumped(shared, name, least):
    X, y = real(shared, name)
    groups = found(X, y)
    assert groups is None or len(set(groups)) >= least


@pytest.mark.parametrize(
    "estimator",
    [ws.SparseLDACV(), ws.PenalizedLDA(), make_pipeline(ws.SparseLDACV()), LogisticRegression()],
    ids=str,
)
def test_assess_looks_once_and_gives_the_result_of_the_true_groups(estimator, monkeypatch):
    X, y, groups = replicated()
    calls, search = [], grouping.find_copies
    monkeypatch.setattr(grouping, "find_copies", lambda *given: calls.append(1) or search(*given))
    with pytest.warns(UserWarning, match="in 34 groups: 68 of 102 are copies"):
        result = ws.assess(estimator, X, y, repeats=1)
    assert result.predictions.equals(ws.assess(estimator, X, y, groups, repeats=1).predictions)
    assert not result.has_signal
    assert "34 groups" in result.summary()
    assert ws.assess(estimator, X, y, "none", repeats=1).error < 0.15
    assert len(calls) == 1


@pytest.mark.parametrize("kind", [ws.SparseLDACV, ws.PenalizedLDA])
def test_tuning_holds_copies_out_together(kind):
    X, y, groups = replicated()
    with pytest.warns(UserWarning, match="in 34 groups"):
        model = kind().fit(X, y)
    assert_array_equal(model.grouping_.groups, groups)
    assert_array_equal(model.cv_results_["error"], kind().fit(X, y, groups).cv_results_["error"])
    assert kind().fit(X, y, "none").cv_results_["error"].min() < 0.15


def test_a_splitter_is_obeyed_and_its_error_explained():
    X, y, _ = replicated()
    with pytest.warns(UserWarning, match="The splits of cv part them"):
        result = ws.assess(ws.SparseLDA(), X, y, cv=StratifiedKFold(3))
    assert "on further samples of the same subjects" in result.summary()
    with pytest.warns(UserWarning, match="held out whole"):
        assert not ws.assess(ws.SparseLDACV(StratifiedKFold(3)), X, y, repeats=1).has_signal


def test_names_of_subjects():
    assert all(
        map(is_subject_name, ["patient_id", "PatientID", "Donor", "mouse no.", "host_subject_id", "ID"])
    )
    assert not any(
        map(is_subject_name, ["patient_age", "sex of donor", "batch_id", "case", "sample_type", "ID1"])
    )


@pytest.mark.parametrize("place", ["index", "feature"])
def test_a_frame_names_its_subjects(place):
    X, y, groups = replicated(noise=2)
    frame = pd.DataFrame(X).add_prefix("g").assign(patient=groups)
    assert_array_equal(found(frame.set_index("patient") if place == "index" else frame, y), groups)


@pytest.mark.parametrize("column", ["patient_id", "cage"])
def test_a_column_of_a_sheet_reaches_python_but_not_the_model_file(tmp_path, column):
    X, y, groups = replicated(noise=2)
    names = [f"s{i}" for i in range(len(y))]
    sheet(X, y, id=names).drop(columns="label").to_csv(tmp_path / "data.csv", index=False)
    pd.DataFrame({"id": names, column: groups, "label": y}).to_csv(tmp_path / "sheet.csv", index=False)
    data = ws.read(tmp_path / "data.csv", tmp_path / "sheet.csv", "label")
    assert_array_equal(data.groups, groups.astype(str))
    assert_array_equal(found(data.table[:80], y[:80]), groups[:80])
    with pytest.warns(UserWarning, match=f"the column '{column}' repeats"):
        ws.save(ws.SparseLDACV().fit(data.table, data.y), tmp_path / "model.npz")
    assert "subjects" not in ws.load(tmp_path / "model.npz").metadata_
    assert ws.read(tmp_path / "data.csv", tmp_path / "sheet.csv", "label", groups="none").groups is None


@pytest.mark.parametrize("column", ["patient_id", "donor", None])
def test_the_command_groups_unless_told_not_to(tmp_path, capsys, column):
    X, y, groups = replicated(noise=1.2 if column else 0, p=400)
    frame = sheet(X, y, **{column: [f"P{g}" for g in groups]} if column else {})
    result = fit(frame, tmp_path, "--repeats", 1)
    assert (result["n_groups"], result["n_features"], result["has_signal"]) == (34, 400, False)
    assert "in 34 groups" in capsys.readouterr().out
    assert result["confounded"] == []
    result = fit(frame, tmp_path, "--repeats", 1, "--groups", "none", "--force")
    assert (result["n_groups"], result["verdict"]) == (None, "signal")


def test_a_blank_subject_is_its_own(tmp_path):
    X, y, groups = replicated(noise=2)
    sheet(X, y, patient=np.where(groups < 2, "", groups.astype(str))).to_csv(tmp_path / "a.csv", index=False)
    assert len(set(ws.read(tmp_path / "a.csv", target="label").groups)) == 32 + 6


@pytest.mark.parametrize("has_samples", [False, True])
def test_too_few_subjects_change_what_the_error_means(tmp_path, has_samples):
    X, y, groups = replicated(4, times=16, noise=1)
    samples = {"sample_id": 100 * groups + np.arange(64) % 4} if has_samples else {}
    result = fit(sheet(X, y, patient=groups, **samples), tmp_path, "--repeats", 1)
    assert result["headline"].endswith("on further samples of the same subjects")
    assert "too few to hold any out" in result["cautions"][0]
    assert (result["n_groups"] is not None) == has_samples


def test_the_verdict_says_what_a_list_of_features_assumes(tmp_path):
    (tmp_path / "list.txt").write_text("g0\ng1\ng2\n")
    result = fit(sheet(*planted(60, 20, 2)), tmp_path, "--only", tmp_path / "list.txt", "--repeats", 1)
    assert result["headline"].endswith("if the listed features were chosen without these samples")
    data = ws.read(tmp_path / "train.csv", target="label", only=["g0"])
    assert "chosen without these samples" in ws.assess(ws.SparseLDA(), data.table, data.y).summary()


def test_copies_in_a_cohort_add_no_certainty(tmp_path):
    fit(study(["a", "b"], shift=1.5), tmp_path, "--repeats", 1)
    intervals = []
    for times in (1, 3):
        cohort = study(["a", "b"], seed=1, shift=1.5).drop(columns="id")
        pd.concat([cohort] * times).to_csv(tmp_path / "new.csv", index=False)
        run("evaluate", tmp_path, tmp_path / "new.csv", "--target", "label", "--out", tmp_path / f"{times}")
        intervals.append(summary(tmp_path / f"{times}")["error_interval"])
    assert intervals[1] == pytest.approx(intervals[0])
