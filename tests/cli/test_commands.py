"""The commands, as a user runs them."""

import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2_contingency

import widesift as ws
from studies import run

SHARED = Path(__file__).parents[3] / "shared" / "data"


def simulate(seed, n=60):
    """`=SUM(A1)` marks class NA, and level 01 of `code` marks most of class b."""
    rng = np.random.default_rng(seed)
    y = np.resize(["NA", "a", "b"], n)
    frame = pd.DataFrame(rng.normal(size=(n, 30)).round(3)).add_prefix("g")
    frame["=SUM(A1)"] = (rng.normal(size=n) + 8 * (y == "NA")).round(3)
    frame["code"] = np.where(y == "b", "01", rng.choice(["1", "2"], n))
    return frame.assign(id=[f"{i:03}" for i in range(n)], label=y)


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fit")
    simulate(0).to_csv(folder / "train.csv", index=False)
    options = ["--target", "label", "--keep", "NA", "--categorical", "code", "--out", folder / "out"]
    run("fit", folder / "train.csv", *options)
    return folder


def test_fit_reports_the_planted_features_and_the_nested_error(fitted):
    summary = json.loads((fitted / "out/summary.json").read_text())
    features = pd.read_csv(fitted / "out/features.csv", dtype={"level": str}, keep_default_na=False)
    assert (summary["n_samples"], summary["n_features"], summary["classes"]) == (60, 32, ["NA", "a", "b"])
    assert summary["left_out"] == {"id": "identifier"}
    assert features.columns[0] == "feature"
    assert summary["n_selected"] == features["feature"].nunique()
    marks = features.set_index(["feature", "level"])["marks"]
    assert (marks["'=SUM(A1)", ""], marks["code", "01"]) == ("NA", "b")
    data = ws.read(fitted / "train.csv", target="label", categorical="code", keep="NA")
    assert summary["error"] == ws.assess(ws.SparseLDACV(), data.X, data.y).error


def test_predict_matches_by_name_in_a_file_saved_another_way(fitted, tmp_path):
    new = simulate(1, n=12)
    new.iloc[:, ::-1].assign(extra=0.5).to_csv(tmp_path / "new.csv", sep=";", decimal=",", index=False)
    run("predict", fitted / "out", tmp_path / "new.csv", "--out", tmp_path / "labels.csv")
    result = pd.read_csv(tmp_path / "labels.csv", dtype={"sample": str}, keep_default_na=False)
    assert list(result.columns) == [
        "sample",
        "label",
        "p_NA",
        "p_a",
        "p_b",
        "novelty",
        "far_from_every_class",
    ]
    assert list(result["sample"]) == list(new["id"])
    assert list(result["label"]) == list(new["label"])
    expected = ws.load(fitted / "out/model.npz").predict_proba(new.drop(columns=["id", "label"]))
    np.testing.assert_allclose(result.iloc[:, 2:5], expected)


def test_screen_ranks_every_feature(fitted, tmp_path):
    options = ["--target", "label", "--categorical", "code", "-k", "2", "--out", tmp_path / "rank.tsv"]
    run("screen", fitted / "train.csv", "--keep", "NA", *options)
    result = pd.read_csv(tmp_path / "rank.tsv", sep="\t", index_col="feature")
    assert len(result) == 32
    assert result["score"].is_monotonic_decreasing
    assert set(result.index[result["kept"]]) == {"code", "'=SUM(A1)"}
    train = simulate(0)
    test = chi2_contingency(pd.crosstab(train["code"], train["label"]), correction=False)
    assert result.loc["code", "score"] == pytest.approx(test.statistic / 60 / np.log(3))
    assert result.loc["code", "log10_pvalue"] == pytest.approx(np.log10(test.pvalue))


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fit train.csv --out new", "--target; candidates: 'label'"),
        ("screen train.csv --target kind --out new", "no column 'kind'.*candidates: 'label'"),
        ("fit train.csv --target label --out out", "already exists.*--force"),
        ("fit train.csv --target kind --out out --force", "no column 'kind'"),
        ("fit train.csv --target id --out new", "class"),
        ("fit train.csv --target label --out train.csv", "not a folder"),
        ("fit absent.csv --target label --out new", "absent.csv: No such file"),
        ("fit train.csv --target label", "--out"),
        ("fit train.csv --target label --out new --priors a=1,b", "a share for each class"),
        ("fit train.csv --target label --out new --priors a=1,z=1", "'z', but the classes are"),
        ("fit train.csv --target label --keep NA --out new --priors a=1,b=1", "no value for the class 'NA'"),
        ("fit train.csv --target label --out new --covariate age", "no column 'age'"),
        ("evaluate out train.csv --out new", "--target; candidates: 'label'"),
        ("evaluate out train.csv --target label --out out", "already exists"),
        ("screen train.csv --target label --out train.csv --force", "is an input"),
        ("screen train.csv --target label --out out", "is a folder"),
        ("screen train.csv --target label --out new -k 0", "positive count"),
        ("predict train.csv train.csv --out new", "train.csv"),
        ("predict out out/features.csv --out new", "1 of the model's 2"),
    ],
)
def test_bad_input_gives_one_line_and_changes_nothing(fitted, monkeypatch, capsys, command, message):
    def snapshot():
        return {path: path.is_file() and path.read_bytes() for path in fitted.rglob("*")}

    monkeypatch.chdir(fitted)
    before = snapshot()
    with pytest.raises(SystemExit) as stop:
        run(*command.split())
    assert stop.value.code != 0
    assert re.fullmatch(f"Error: .*{message}.*\n", capsys.readouterr().err)
    assert snapshot() == before


def test_force_replaces_a_result(fitted, tmp_path):
    (tmp_path / "labels.csv").write_text("old")
    run(
        "predict", fitted / "out/model.npz", fitted / "train.csv", "--out", tmp_path / "labels.csv", "--force"
    )
    assert len(pd.read_csv(tmp_path / "labels.csv")) == 60


@pytest.mark.filterwarnings("default::UserWarning")
def test_a_rare_class_gives_one_plain_warning(tmp_path, capsys):
    frame = simulate(0, n=30)
    frame.loc[0, "label"] = "rare"
    frame.assign(donor=np.arange(30) // 2).to_csv(tmp_path / "t.csv", index=False)
    run("fit", tmp_path / "t.csv", "--target", "label", "--groups", "donor", "--out", tmp_path)
    messages = [line for line in capsys.readouterr().err.splitlines() if not line.startswith("Compiling")]
    assert len(messages) == 1
    assert re.fullmatch("Warning: .*rare.*", messages[0])
    assert json.loads((tmp_path / "summary.json").read_text())["n_groups"] == 15


def test_demo_recovers_its_markers(tmp_path, capsys):
    run("demo", "--out", tmp_path)
    found, others = map(
        int, re.search(r"Recovered (\d+) of 12 .* (\d+) other", capsys.readouterr().out).groups()
    )
    assert found >= 10
    assert found + others == json.loads((tmp_path / "summary.json").read_text())["n_selected"]


def test_help_loads_no_numerical_library():
    command = [sys.executable, "-X", "importtime", "-m", "widesift", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "predict" in result.stdout
    assert not re.search(r"\b(numpy|pandas|numba|sklearn|scipy)\b", result.stderr)


def test_screen_loads_no_scikit_learn(tmp_path):
    (tmp_path / "t.csv").write_text("class,x,z\na,1,5\na,2,6\nb,8,5\nb,9,6\n")
    arguments = ["screen", "t.csv", "--target", "class", "--out", "scores.csv"]
    command = [sys.executable, "-X", "importtime", "-m", "widesift", *arguments]
    result = subprocess.run(command, capture_output=True, text=True, check=True, cwd=tmp_path)
    assert pd.read_csv(tmp_path / "scores.csv")["feature"].tolist() == ["x", "z"]
    assert "sklearn" not in result.stderr


@pytest.mark.skipif(not SHARED.exists(), reason="the shared data is absent")
@pytest.mark.parametrize("name", ["srbct", "splice"])
def test_real_data_from_file_to_labels(tmp_path, name):
    if name == "splice":
        frame = pd.read_csv(SHARED / "splice.csv.gz").iloc[::2]
    else:
        with np.load(SHARED / "srbct.npz") as data:
            frame = pd.DataFrame(data["X"]).add_prefix("g").assign(**{"class": data["y"]})
    held = np.arange(len(frame)) % 3 == 0
    frame[~held].to_csv(tmp_path / "train.csv.gz", index=False)
    frame[held].drop(columns="class").to_csv(tmp_path / "new.csv", index=False)
    run("fit", tmp_path / "train.csv.gz", "--target", "class", "--repeats", 1, "--out", tmp_path)
    run("predict", tmp_path / "model.npz", tmp_path / "new.csv", "--out", tmp_path / "labels.csv")
    labels = pd.read_csv(tmp_path / "labels.csv", dtype=str)["label"].to_numpy()
    assert np.mean(labels == frame["class"][held].astype(str).to_numpy()) > 0.88
