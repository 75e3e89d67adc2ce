import numpy as np
import pandas as pd
import pytest

import widesift as ws
from widesift.cli import main

Y = np.array(["case", "control"])[np.arange(60) % 2]


def write(path, X, prefix="s"):
    frame = pd.DataFrame(X, [f"{prefix}{i}" for i in range(len(X))]).add_prefix("g")
    frame.assign(y=Y).rename_axis("sample").to_csv(path)
    return path


def values(seed):
    X = np.random.default_rng(seed).normal(8, 1, (60, 50)).round(2)
    X[Y == "case", :2] += 4
    return X


def run(*words):
    try:
        main(list(map(str, words)))
    except SystemExit as stop:
        return stop.code or 0
    return 0


def test_the_report_names_a_bad_cell_an_odd_sample_and_an_absence(tmp_path, capsys):
    X = values(0)
    X[1, 0], X[4], X[Y == "case", 9] = 812, X[4] * 3, np.nan
    assert run("fit", write(tmp_path / "a.csv", X), "--target", "y", "--out", tmp_path, "--repeats", 1) == 0
    printed = " ".join(capsys.readouterr().out.split())
    assert "g0 of s1 is 812" in printed and "g0 of s1 is 812" in (tmp_path / "report.html").read_text()
    assert "check that they belong: 's4'." in printed
    assert "their blanks follow the class: 'g9'." in printed


def test_an_empty_sample_has_no_label_and_is_not_scored(tmp_path, capsys):
    run("fit", write(tmp_path / "a.csv", values(0)), "--target", "y", "--out", tmp_path, "--repeats", 1)
    new = values(1)
    new[0] = np.nan
    assert run("predict", tmp_path, write(tmp_path / "b.csv", new, "n"), "--out", tmp_path / "p.csv") == 0
    result = pd.read_csv(tmp_path / "p.csv")
    assert result.loc[0, ["label", "p_case", "novelty"]].isna().all()
    assert (result["label"] == Y)[1:].mean() > 0.95
    assert "to be labelled (1 of 60): 'n0'" in " ".join(capsys.readouterr().err.split())
    assert run("evaluate", tmp_path, tmp_path / "b.csv", "--target", "y", "--out", tmp_path / "e") == 0
    assert pd.read_json(tmp_path / "e" / "summary.json", typ="series")["n_samples"] == 59


def test_a_file_on_disk_allows_for_blanks_in_its_library(tmp_path):
    rng = np.random.default_rng(0)
    X, new = rng.poisson(500 * (1 + np.outer(Y == "case", np.arange(2000) < 5)), (2, 60, 2000)).astype(float)
    model = ws.SparseLDA(0.3, normalize="library").fit(X, Y)
    new[::3, 1000:] = np.nan
    np.save(tmp_path / "new.npy", new)
    data = ws.read(tmp_path / "new.npy", model=model, memory="500KB")
    assert not isinstance(data.X, pd.DataFrame)
    assert model.transform(data.X) == pytest.approx(model.transform(new), rel=0.01)
