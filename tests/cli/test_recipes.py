"""The recipes of the manual run as typed, on small made-up data."""

import json
import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import widesift as ws
from widesift.cli import main

RECIPES = (Path(__file__).parents[2] / "docs" / "recipes.md").read_text(encoding="utf-8")
Y = np.resize(["A", "B"], 40)
NAMES = [f"s{i}" for i in range(40)]


@pytest.fixture(autouse=True)
def _in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def recipe(title):
    return re.search(rf"## {title}\n.*?```\w+\n(.*?)```", RECIPES, re.DOTALL)[1]


def run(commands):
    for line in commands.replace("\\\n", "").splitlines():
        main(shlex.split(line)[1:])


def labels():
    return list(pd.read_csv("labels.csv")["label"])


def measures(seed):
    values = np.random.default_rng(seed).normal(20, 1, (40, 12))
    values[:, :2] += 6 * (Y == "B")[:, None]
    return pd.DataFrame(values, index=pd.Index(NAMES, name="sample"), columns=1000.5 + np.arange(12))


def test_spectra():
    pytest.importorskip("python_calamine")
    measures(0).T.rename_axis("wavenumber").to_csv("spectra.csv")
    measures(1).to_csv("new_spectra.csv")
    sheet = pd.DataFrame({"sample": NAMES, "origin": Y, "specimen": np.arange(40) % 20})
    sheet[::-1].to_csv("samples.csv", index=False)
    kinds = ["QC"] * 4 + ["Sample"] * 36
    measures(0).assign(Class=Y, SampleType=kinds).to_excel("peaks.xlsx")
    run(recipe("Spectra"))
    assert labels() == list(Y)
    summary = json.loads(Path("metabolites/summary.json").read_text())
    assert (summary["n_samples"], summary["n_features"]) == (36, 12)


def test_a_mixed_table():
    pytest.importorskip("python_calamine")
    rng = np.random.default_rng(0)
    table = measures(0).iloc[:, 2:].add_prefix("lab").mask(rng.random((40, 10)) < 0.1)
    table = table.assign(site=np.where(Y == "A", rng.choice([1, 3], 40), 2), age=np.arange(40) + 16)
    table["smoker"] = rng.choice(["yes", "no", None], 40)
    table.assign(outcome=Y, discharge_date=pd.date_range("2020-01-01", periods=40)).to_excel("patients.xlsx")
    table.to_csv("new_patients.csv")
    run(recipe("A mixed table"))
    assert labels() == list(Y)
    assert pd.read_csv("result/features.csv").loc[0, ["feature", "level"]].tolist() == ["site", 2]


def test_text(capsys):
    rng = np.random.default_rng(0)
    texts = [
        " ".join([*rng.choice(["the", "and", "was", "very", "new"], 8), *[word] * rng.integers(2, 5)])
        for word in ["goal", "vote"] * 25
    ]
    scope = {"documents": texts[:40], "topics": Y, "new_documents": texts[40:]}
    exec(recipe("Text"), scope)
    assert re.search("goal|vote", capsys.readouterr().out)
    assert list(scope["model"].predict(scope["words"].transform(texts[40:]))) == list(Y[:10])


def test_scanpy():
    anndata = pytest.importorskip("anndata")
    adata, query = (anndata.AnnData(measures(seed).add_prefix("g")) for seed in (0, 1))
    adata.obs["cell_type"], adata.obs["donor"] = Y, np.arange(40) // 4
    scope = {"adata": adata, "query": query[:, ::-1].copy()}
    exec(recipe("scanpy"), scope)
    assert list(scope["query"].obs["cell_type"]) == list(Y)
    assert adata.var["selected"].iloc[:2].any()


def write_vcf(name, *, swapped):
    frequency = np.where((Y == "B")[:, None] & (np.arange(20) < 6), 0.9, 0.1)
    dosages = np.random.default_rng(0).binomial(2, frequency)
    calls = np.array(["0/0", "0/1", "1/1"])[2 - dosages if swapped else dosages]
    lines = ["##fileformat=VCFv4.2", " ".join(["#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT", *NAMES])]
    for j, site in enumerate(calls.T):
        lines.append(" ".join([f"1 {j + 1} rs{j}", "G A" if swapped else "A G", ". . . GT", *site]))
    Path(name).write_text("\n".join(lines).replace(" ", "\t") + "\n")


@pytest.fixture
def _genotypes():
    pytest.importorskip("cyvcf2")
    write_vcf("cohort.vcf", swapped=False)
    write_vcf("new.vcf", swapped=True)
    pd.DataFrame({"IID": NAMES, "population": Y}).to_csv("populations.txt", index=False)


@pytest.mark.usefixtures("_genotypes")
def test_a_vcf_with_swapped_alleles_gets_the_same_answer():
    run("widesift fit cohort.vcf --labels populations.txt --target population --out result")
    run("widesift predict result cohort.vcf --out same.csv\nwidesift predict result new.vcf --out labels.csv")
    assert labels() == list(Y)
    assert Path("labels.csv").read_text() == Path("same.csv").read_text()


@pytest.mark.usefixtures("_genotypes")
def test_a_model_that_records_no_alleles_refuses_genotypes():
    data = ws.read("cohort.vcf", "populations.txt", "population")
    model = ws.SparseLDA().fit(pd.DataFrame(data.X.to_dict("list")), data.y)
    with pytest.raises(ValueError, match=r"records no alleles.*fit it on the `table`"):
        ws.read("new.vcf", model=model)
    assert "records no alleles" in ws.read("new.vcf", model=model, skip_scale_check=True).notes[-1]
    ws.save(ws.SparseLDA().fit(data.table, data.y), "model.npz")
    assert list(model.predict(ws.read("new.vcf", model=ws.load("model.npz")).table)) == list(Y)
