import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import widesift as ws
from widesift.cli import main


def write(path, seed=0, effect=1.0, as_counts=False):
    """Subjects that differ far more than their two samples do."""
    rng, subject = np.random.default_rng(seed), np.arange(40) // 2
    X = 8 + rng.normal(0, 2, (20, 80))[subject] + rng.normal(0, 0.2, (40, 80))
    X[1::2, :3] += effect
    X = rng.poisson(2**X * rng.uniform(1, 3, (40, 1))) if as_counts else X.round(3)
    frame = pd.DataFrame(X, [f"s{seed}_{i}" for i in range(40)]).add_prefix("g").rename_axis("sample")
    frame.assign(donor=[f"d{i}" for i in subject], time=["before", "after"] * 20).to_csv(path)
    return frame, subject


def test_a_paired_fit_equals_one_on_differences_by_hand(tmp_path):
    frame, subject = write(tmp_path / "a.csv")
    data, differences = (
        ws.read(tmp_path / "a.csv", target="time", paired="donor"),
        frame - frame.groupby(subject).transform("mean"),
    )
    model, expected = (ws.SparseLDA(0.2).fit(X, data.y) for X in (data.table, differences))
    assert_allclose(model.predict_proba(data.table), expected.predict_proba(differences), atol=1e-6)
    with pytest.raises(ValueError, match="others of its subject"):
        model.predict(frame)


@pytest.mark.parametrize("as_counts", [False, True])
def test_the_commands_find_an_effect_within_subjects(tmp_path, monkeypatch, as_counts):
    monkeypatch.chdir(tmp_path)
    write("a.csv", as_counts=as_counts)
    write("b.csv", 1, as_counts=as_counts)
    pd.read_csv("b.csv")[:-1].to_csv("b.csv", index=False)
    main(["fit", "a.csv", "--target", "time", "--paired", "donor", "--out", "m"])
    main(["predict", "m", "b.csv", "--out", "labels.csv"])
    assert json.loads((tmp_path / "m" / "summary.json").read_text())["error"] <= 0.05
    labels = pd.read_csv("labels.csv")["label"]
    assert (labels[:38] == ["before", "after"] * 19).mean() >= 0.94 and pd.isna(labels[38])


@pytest.mark.parametrize("seed", range(3))
def test_pairs_with_no_effect_assess_at_chance(tmp_path, seed):
    write(tmp_path / "a.csv", seed, effect=0.0)
    data = ws.read(tmp_path / "a.csv", target="time", paired="donor")
    with pytest.warns(UserWarning, match="'donor' repeats"):
        assert not ws.assess(ws.SparseLDACV(), data.table, data.y).has_signal
