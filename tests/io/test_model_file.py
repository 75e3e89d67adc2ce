"""A saved model is the same model, and its file holds no pickle."""

import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import KFold

import widesift as ws
from problems import mixed_frame, planted
from widesift.io import model_file


def with_gaps():
    X, y = planted(n_classes=2)
    X[::7, :4] = np.nan
    return X, y


def awkward_names():
    X, y = planted(p=6)
    frame = pd.DataFrame(X, columns=["007", "=SUM(A1)", "β-actin", "a,b", "NA", " x "])
    frame["batch"] = pd.Categorical(np.where(y == 1, 10, np.arange(len(y)) % 2))
    return frame.assign(twin=frame["007"]), np.array(["NA", "1e5", "é"], dtype=object)[y]


def boolean_labels():
    X, y = planted(n_classes=2)
    return X, y == 1


@pytest.mark.parametrize("data", [with_gaps, mixed_frame, awkward_names, boolean_labels])
@pytest.mark.parametrize(
    "model",
    [ws.SparseLDA(ridge=0.5), ws.SparseLDA(alpha=10.0), ws.SparseLDACV(cv=3, screen=5, alphas=8)],
    ids=["fixed", "empty", "tuned"],
)
def test_round_trip(tmp_path, model, data):
    X, y = data()
    ws.save(model.fit(X, y), tmp_path / "model.npz")
    loaded = ws.load(tmp_path / "model.npz")
    assert type(loaded) is type(model)
    assert loaded.get_params() == model.get_params()
    assert loaded.predict(X).tolist() == model.predict(X).tolist()
    for method in ("predict_proba", "decision_function", "transform"):
        assert_allclose(getattr(loaded, method)(X), getattr(model, method)(X), rtol=1e-12, atol=1e-12)
    for name in ("classes_", "coef_", "intercept_", "scalings_", "gap_", "feature_names_in_", "alpha_"):
        assert_array_equal(getattr(loaded, name, None), getattr(model, name, None), err_msg=name)
    assert_array_equal(loaded.get_support(), model.get_support())
    pd.testing.assert_frame_equal(loaded.selected_, model.selected_)
    with np.load(tmp_path / "model.npz", allow_pickle=False) as archive:
        assert not any(archive[name].dtype.hasobject for name in archive)


def test_tuning_record_survives_with_a_splitter_and_array_options(tmp_path):
    X, y = planted()
    weights = np.linspace(1, 2, X.shape[1])
    model = ws.SparseLDACV(cv=KFold(3), screen=20, alphas=8, penalty_weights=weights).fit(X, y)
    ws.save(model, tmp_path / "model.npz")
    loaded = ws.load(tmp_path / "model.npz")
    np.testing.assert_equal(loaded.cv_results_, model.cv_results_)
    assert_array_equal(loaded.screen_.kept, model.screen_.kept)
    assert_array_equal(loaded.penalty_weights, weights)


def test_file_has_exactly_the_name_given(tmp_path):
    ws.save(ws.SparseLDA().fit(*planted()), str(tmp_path / "panel.v2"))
    assert [path.name for path in tmp_path.iterdir()] == ["panel.v2"]


def test_failed_save_keeps_the_old_file(tmp_path, monkeypatch):
    path = tmp_path / "model.npz"
    ws.save(ws.SparseLDA().fit(*planted()), path)
    before = path.read_bytes()
    with pytest.raises(NotFittedError):
        ws.save(ws.SparseLDA(), path)

    def full_disk(descriptor):
        raise OSError("No space left on device")

    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        ws.save(ws.SparseLDA(alpha=0.5).fit(*planted()), path)
    assert path.read_bytes() == before
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("kind", ["empty", "text", "other arrays", "truncated"])
def test_other_files_are_refused_by_name(tmp_path, kind):
    path = tmp_path / "model.npz"
    if kind == "other arrays":
        np.savez(path, X=np.eye(3))
    elif kind == "truncated":
        ws.save(ws.SparseLDA().fit(*planted()), path)
        path.write_bytes(path.read_bytes()[:500])
    else:
        path.write_text("gene,score\n" if kind == "text" else "")
    with pytest.raises(ValueError, match=r"model\.npz"):
        ws.load(path)


def test_file_from_a_newer_version_is_refused(tmp_path):
    path = tmp_path / "model.npz"
    ws.save(ws.SparseLDA().fit(*planted()), path)
    with np.load(path) as archive:
        arrays = dict(archive)
    header = json.loads(arrays["header"].tobytes())
    header["version"] += 1
    np.savez(path, **arrays | {"header": np.frombuffer(json.dumps(header).encode(), np.uint8)})
    with pytest.raises(ValueError, match="upgrade"):
        ws.load(path)


MODELS = Path(__file__).parent / "models"


@pytest.mark.parametrize("version", range(1, model_file.VERSION + 1))
def test_every_format_version_opens(version):
    """The files are never regenerated: each stands for the models that users saved in that format."""
    model = ws.load(MODELS / f"version_{version}.npz")
    expected = json.loads((MODELS / f"version_{version}.json").read_text())
    X = pd.DataFrame(expected["X"])
    assert model.predict(X).tolist() == expected["labels"]
    assert_allclose(model.predict_proba(X), expected["probabilities"], rtol=1e-9)
    assert_allclose(model.novelty(X), expected["novelty"], rtol=1e-9)
    assert model.selected_["feature"].tolist() == expected["selected"]
    assert model.cv_results_["alpha"][model.best_index_] == model.alpha_
    assert (model.normalize_, len(model.screen_.kept), model.metadata_) == ("log", 4, {"layer": "raw"})
    with pytest.raises(ValueError, match="another scale"):
        model.check_scale(X.assign(dose=X["dose"] * 1e6))
