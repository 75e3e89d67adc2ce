"""`widesift evaluate`, and the flag for samples that are far from every class."""

import shutil
from pathlib import Path

import pandas as pd
import pytest
from sklearn.metrics import log_loss

import widesift as ws
from studies import fit, run, study, summary

CLASSES = ["a", "b", "c"]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    fit(study(CLASSES, shift=3), folder, "--repeats", 1)
    return folder


def evaluate(model, frame, folder, *options):
    frame.to_csv(folder / "new.csv", index=False)
    run("evaluate", model, folder / "new.csv", "--target", "label", "--out", folder, "--force", *options)
    return summary(folder)


def test_the_measures_are_those_of_the_models_predictions(model, tmp_path):
    new = study(CLASSES, 1, shift=2, prefix="new")
    result = evaluate(model, new.assign(label=new["label"].str.upper()), tmp_path)
    fitted, X = ws.load(model / "model.npz"), new.drop(columns=["id", "label"])
    assert result["error"] == pytest.approx(1 - fitted.score(X, new["label"]))
    assert result["error"] > 0
    assert result["log_loss"] == pytest.approx(log_loss(new["label"], fitted.predict_proba(X)))
    assert (result["verdict"], result["unseen_classes"], result["training_samples"]) == ("signal", [], [])
    assert list(pd.read_csv(tmp_path / "predictions.csv")["predicted"]) == list(fitted.predict(X))


def test_an_unseen_class_is_named_and_its_distant_samples_are_flagged(model, tmp_path, capsys):
    new = study([*CLASSES, "d"], 1, shift=3, prefix="new")
    new.loc[new["label"] == "d", ["g0", "g1"]] += 12
    result = evaluate(model, new, tmp_path)
    assert result["unseen_classes"] == ["d"]
    assert result["error"] >= 0.25
    assert "never saw" in capsys.readouterr().out
    run("predict", model, tmp_path / "new.csv", "--out", tmp_path / "labels.csv")
    far = pd.read_csv(tmp_path / "labels.csv")["far_from_every_class"]
    assert far[new["label"] == "d"].all()
    assert far[new["label"] != "d"].mean() < 0.1
    assert result["n_far"] == far.sum()


def test_training_samples_are_named_and_do_not_count(model, tmp_path):
    new, old = study(CLASSES, 1, n=30, shift=1, prefix="new"), study(CLASSES, shift=3)
    alone, mixed = evaluate(model, new, tmp_path), evaluate(model, pd.concat([old[:20], new]), tmp_path)
    assert mixed["training_samples"] == list(old["id"][:20])
    assert (mixed["n_samples"], mixed["error"]) == (30, alone["error"])
    assert pd.read_csv(tmp_path / "predictions.csv")["in_training"].sum() == 20
    assert evaluate(model, old, tmp_path)["verdict"] == "not independent"
    assert evaluate(model, study(CLASSES, 2), tmp_path, "--ignore-names")["verdict"] == "signal"


def test_training_samples_of_a_version_1_file_are_found_before_and_after_saving_it_again(tmp_path):
    path = shutil.copy(Path(__file__).parents[1] / "io/models/version_1_named.npz", tmp_path / "model.npz")
    cohort = study(["a", "b"], n=30, p=3, prefix="patient")[9:]
    for _ in range(2):
        assert evaluate(tmp_path, cohort, tmp_path)["training_samples"] == list(cohort["id"][:3])
        ws.save(ws.load(path), path)


def test_row_numbers_are_not_identities(tmp_path):
    fit(study(CLASSES, n=30).drop(columns="id"), tmp_path, "--repeats", 1)
    assert evaluate(tmp_path, study(CLASSES, 1).drop(columns="id"), tmp_path)["training_samples"] == []


def test_a_cohort_of_one_class_claims_little(model, tmp_path):
    result = evaluate(model, study(["a"], 1, n=12, shift=3, prefix="new"), tmp_path)
    assert (result["verdict"], result["auc"]) == ("inconclusive", None)
    assert evaluate(model, study(["a", "z"], 1, shift=3, prefix="new"), tmp_path)["verdict"] == "inconclusive"


def test_a_cohort_with_other_names_for_all_its_classes_is_refused(model, tmp_path, capsys):
    with pytest.raises(SystemExit):
        evaluate(model, study(["x", "y", "z"], 1, shift=3), tmp_path)
    assert "none of the model's classes" in capsys.readouterr().err
    assert not (tmp_path / "report.html").exists()


@pytest.mark.parametrize("alpha", [0.2, 5.0])
def test_a_model_saved_from_python_with_numeric_classes(tmp_path, alpha):
    old, new = study([1.0, 2.0], 0), study([1, 2], 1)
    fitted = ws.SparseLDA(alpha=alpha).fit(old.iloc[:, :30], old["label"].astype(float))
    ws.save(fitted, tmp_path / "model.npz")
    result = evaluate(tmp_path, new, tmp_path)
    assert result["error"] == pytest.approx(1 - fitted.score(new.iloc[:, :30], new["label"].astype(float)))
    assert result["verdict"] == ("signal" if alpha < 1 else "no signal")
    assert set(pd.read_csv(tmp_path / "predictions.csv", keep_default_na=False)["novelty"]) == {""}
