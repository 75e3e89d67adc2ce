"""A saved model is the same model, and its file holds no pickle."""

import json
import os
import re
from datetime import date, time
from decimal import Decimal
from fractions import Fraction
from hashlib import blake2b
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import KFold

import widesift as ws
from problems import mixed_frame, planted
from studies import study
from widesift.io import model_file

MODELS = Path(__file__).parent / "models"


def members(path):
    """The header and the arrays, as a program without widesift reads them."""

    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    with np.load(path, allow_pickle=False) as archive:
        arrays = dict(archive)
    return json.loads(arrays.pop("header").tobytes(), parse_constant=refuse), arrays


def rewrite(path, header, arrays):
    np.savez(path, header=np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays)


def reloaded(model, folder):
    ws.save(model, folder / "model.npz")
    members(folder / "model.npz")
    return ws.load(folder / "model.npz")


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


@pytest.fixture
def saved(tmp_path):
    """A tuned model's file, and data for it."""
    X, y = planted(p=12)
    ws.save(ws.SparseLDACV(cv=3, screen=8, alphas=8).fit(X, y), tmp_path / "model.npz")
    return tmp_path / "model.npz", X


def test_file_from_a_newer_version_is_refused(saved):
    path, _ = saved
    header, arrays = members(path)
    rewrite(path, header | {"version": header["version"] + 1, "written_by": "9.0"}, arrays)
    with pytest.raises(ValueError, match=r"model\.npz has format version .* widesift 9\.0; upgrade"):
        ws.load(path)


def test_an_unknown_entry_is_refused_only_if_prediction_needs_it(saved):
    path, X = saved
    expected, (header, arrays) = ws.load(path).predict_proba(X), members(path)
    header["values"] |= {"diagnostics/later": 1, "settings/later": 1}
    rewrite(path, header, arrays)
    assert_array_equal(ws.load(path).predict_proba(X), expected)
    header["values"]["prediction/later"] = 1
    rewrite(path, header, arrays)
    with pytest.raises(ValueError, match=r"needs prediction/later.*upgrade"):
        ws.load(path)


def test_prediction_needs_no_diagnostics(saved):
    path, X = saved
    expected, (header, arrays) = ws.load(path).predict_proba(X), members(path)
    arrays = {name: array for name, array in arrays.items() if not name.startswith("diagnostics/")}
    del header["values"]["diagnostics/chosen_candidate"]
    rewrite(path, header | {"arrays": list(arrays)}, arrays)
    bare = ws.load(path)
    assert (bare.screen_, bare.cv_results_) == (None, {})
    assert_array_equal(bare.predict_proba(X), expected)


def test_the_documented_entries_are_those_written_and_give_the_labels(saved):
    path, X = saved
    header, arrays = members(path)
    page = (Path(__file__).parents[2] / "docs" / "model-file.md").read_text()
    for name in [*arrays, *header["values"]]:
        assert re.match(r"settings/|diagnostics/tuning/", name) or f"`{name}`" in page, name
    rule = {name.removeprefix("prediction/"): array for name, array in arrays.items()}
    variates = (X[:, rule["column_feature"]] - rule["column_center"]) @ rule["projection"]
    scores = variates @ rule["score_matrix"] + rule["score_intercepts"]
    assert_array_equal(rule["labels"][scores.argmax(axis=1)], ws.load(path).predict(X))
    assert_allclose(scores, ws.load(path).decision_function(X), atol=1e-10)


def test_a_changed_byte_is_refused_or_changes_nothing(saved):
    path, X = saved
    whole, expected, refused = path.read_bytes(), ws.load(path).predict_proba(X), 0
    for place in np.random.default_rng(0).choice(len(whole), 60):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 0x55]) + whole[place + 1 :])
        try:
            model = ws.load(path)
        except ValueError as error:
            assert "model.npz is" in str(error)
            refused += 1
        else:
            assert_array_equal(model.predict_proba(X), expected)
    assert refused > 20


@pytest.mark.parametrize("change", [np.transpose, lambda array: array * np.nan, None])
def test_a_wrong_or_absent_array_is_damage(saved, change):
    path, _ = saved
    header, arrays = members(path)
    matrix = arrays.pop("prediction/score_matrix")
    rewrite(path, header, arrays | ({"prediction/score_matrix": change(matrix)} if change else {}))
    with pytest.raises(ValueError, match=r"model\.npz is damaged"):
        ws.load(path)


LABELS = {
    "StringDType": np.array(["b", "é", "a"], dtype=np.dtypes.StringDType()),
    "text": np.array(["b", "é", "a"]),
    "bytes": np.array([b"b", b"\xff", b"a"]),
    "bytes objects": np.array([b"b", b"\xff", b"a"], dtype=object),
    "int8": np.array([3, -1, 7], dtype=np.int8),
    "float32": np.array([3, -1, 7], dtype=np.float32),
    "huge": np.array([2**70, 1, 2], dtype=object),
    "datetime64": np.arange(3).astype("M8[D]"),
    "dates": np.array([date(2020, 1, day) for day in (1, 2, 3)]),
    "times": np.array([time(hour) for hour in (8, 12, 20)]),
    "zoned": np.array(pd.date_range("2020-01-01", periods=3, tz="UTC")),
    "durations": np.arange(3).astype("m8[h]"),
    "periods": np.array(pd.period_range("2020-01", periods=3, freq="M")),
    "intervals": np.array(pd.IntervalIndex.from_breaks([0, 1.5, 3, np.inf])),
    "decimals": np.array([Decimal("0.10"), Decimal(2), Decimal(3)]),
    "fractions": np.array([Fraction(1, 3), Fraction(1, 2), Fraction(2)]),
    "tuples": np.fromiter([("a", 1), ("a", 2), ("b", 1)], object),
}


@pytest.mark.parametrize("labels", LABELS.values(), ids=LABELS)
def test_labels_keep_their_type(tmp_path, labels):
    X, y = planted(p=12, n_classes=3)
    priors = dict(zip(labels.tolist(), [1, 2, 3], strict=True))
    model = ws.SparseLDA(priors=priors).fit(X, labels[y])
    loaded = reloaded(model, tmp_path)
    assert (loaded.classes_.dtype, loaded.priors) == (labels.dtype, priors)
    assert [(type(x), x) for x in loaded.predict(X)] == [(type(x), x) for x in model.predict(X)]


def test_labels_that_only_code_could_rebuild_are_refused(tmp_path):
    X, y = planted(p=12, n_classes=2)
    model = ws.SparseLDA().fit(X, np.array([Path("a"), Path("b")])[y])
    with pytest.raises(TypeError, match="cannot hold"):
        ws.save(model, tmp_path / "model.npz")
    assert not list(tmp_path.iterdir())


EVEN = np.arange(60) % 4 < 2
SETTINGS = {
    "series priors": ws.SparseLDA(priors=pd.Series({"b": 0.9, "a": 0.1})),
    "series weights": ws.SparseLDA(penalty_weights=pd.Series({f"g{j}": j + 1.0 for j in range(6)})[::-1]),
    "infinite weight": ws.SparseLDA(penalty_weights=[np.inf, 1, 1, 2, 1, 1]),
    "set": ws.SparseLDA(covariates={"g4", "g2"}),
    "keys": ws.SparseLDA(covariates={"g4": 0}.keys()),
    "index": ws.SparseLDA(covariates=pd.Index(["g4", "g2"])),
    "range": ws.SparseLDA(covariates=range(2, 4)),
    "numpy scalars": ws.SparseLDA(np.float32(0.25), max_features=np.int8(2), refit=np.True_),
    "splits": ws.SparseLDACV([(EVEN, ~EVEN), (np.flatnonzero(~EVEN), range(2))], ridge=(0, 1.0), screen=None),
    "array of splits": ws.SparseLDACV(np.array([(EVEN, ~EVEN), (~EVEN, EVEN)])),
    "sparse matrix": ws.PenalizedLDA(0.5, penalty=sparse.diags(np.arange(1.0, 7))),
    "dense matrix": ws.PenalizedLDA(0.5, penalty=pd.DataFrame(np.eye(6) + 0.5)),
}


@pytest.mark.parametrize("model", SETTINGS.values(), ids=SETTINGS)
def test_saved_settings_fit_the_same_model_again(tmp_path, model):
    frame = study(["a", "b"], p=6, shift=1.5)
    X, y = frame.iloc[:, :6], frame["label"]
    again = clone(reloaded(model.fit(X, y), tmp_path)).fit(X, y)
    assert_allclose(again.predict_proba(X), model.predict_proba(X), rtol=1e-9)


def test_sample_names_are_saved_only_as_salted_hashes(tmp_path):
    frame = study(["a", "b"], p=6, prefix="patient")
    frame.to_csv(tmp_path / "train.csv", index=False)
    data, mask = ws.read(tmp_path / "train.csv", target="label"), pd.Series(EVEN, frame["id"])
    model = ws.SparseLDACV([(mask, ~mask)]).fit(data.table, data.y)
    ws.save(model, tmp_path / "other.npz")
    ws.save(reloaded(model, tmp_path), tmp_path / "again.npz")
    salts = []
    for name in ("model.npz", "again.npz", "other.npz"):
        header, arrays = members(tmp_path / name)
        assert "patient" not in str([header, [array.tolist() for array in arrays.values()]])
        salts.append(header["values"]["input/notes/sample_salt"])
        digests = [blake2b((salts[-1] + name).encode(), digest_size=8).digest() for name in frame["id"]]
        expected = sorted(int.from_bytes(digest, "little") for digest in digests)
        assert arrays["input/notes/sample_hashes"].tolist() == expected
    assert salts[0] == salts[1] != salts[2]
    assert model.metadata_["sample_names"] == list(frame["id"])


def test_version_1_keeps_its_settings_and_sample_names():
    model = ws.load(MODELS / "version_1_quadratic.npz")
    assert (type(model), model.alpha, model.priors) == (ws.PenalizedLDA, 0.5, {"b": 1, "a": 3})
    assert_array_equal(model.penalty.toarray(), np.diag([1, 2, 3]))
    assert model.metadata_["sample_names"] == [f"patient{i}" for i in range(12)]
    frame = study(["a", "b"], n=12, p=3)
    X = frame.iloc[:, :3]
    assert_allclose(model.predict_proba(X), clone(model).fit(X, frame["label"]).predict_proba(X), rtol=1e-8)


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
