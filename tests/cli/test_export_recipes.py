"""The recipes for tools' exports run as typed, on made-up files in those tools' layouts."""

import json
import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from exports import SAMPLES, Y, counts, maxquant, with_p_values, write
from widesift.cli import main

RECIPES = (Path(__file__).parents[2] / "docs" / "recipes.md").read_text(encoding="utf-8")


def counters(seed):
    genes = [f"ENSG{j:011}.{seed + 1}" for j in range(39)]
    frame = counts(seed, ["__no_feature", *genes]).rename(columns="bam/{}.sorted.bam".format)
    frame.insert(0, "Length", 900)
    write(frame, "new_" * seed + "featurecounts.txt", "# Program:featureCounts\n")


def proteins(seed):
    write(maxquant(seed)[0], "new_" * seed + "proteinGroups.txt")


def peaks(seed):
    frame = counts(seed).assign(**{} if seed else {"QC1": 500}).add_suffix(".mzML Peak area")
    about = {"row ID": range(1, 41), "row m/z": np.arange(40) * 7.31 + 80, "row retention time": 2.5}
    write(pd.DataFrame(about, frame.index).join(frame), "new_" * seed + "quant.csv", index=False)
    with Path("samples.csv").open("a") as sheet:
        sheet.write("" if seed else "QC1,QC\n")


def taxa(seed):
    frame = counts(seed).rename_axis("#OTU ID")
    frame.iloc[-3:] = 0
    name = "new-table.tsv" if seed else "feature-table.tsv"
    write(frame[: 40 - 3 * seed], name, "# Constructed from biom file\n")
    rows = "".join(f"{sample}\t{kind}\n" for sample, kind in zip(SAMPLES, Y, strict=True))
    Path("metadata.tsv").write_text("#SampleID\tgroup\n#q2:types\tcategorical\n" + rows)


def betas(seed):
    frame = counts(seed, [f"cg{j:08}" for j in range(40)]) / 4000
    write(with_p_values(frame, "{}.AVG_Beta", "{}.Detection Pval"), "new_" * seed + "betas.txt")


@pytest.mark.parametrize(
    ("title", "export", "n_features"),
    [
        ("RNA-seq counters", counters, 39),
        ("Proteomics", proteins, 37),
        ("Metabolomics", peaks, 40),
        ("Microbiome", taxa, 40),
        ("Methylation", betas, 40),
    ],
)
def test_a_recipe_labels_the_new_export(title, export, n_features, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(pd.DataFrame({"sample": SAMPLES, "group": Y}), "samples.csv", index=False)
    export(0)
    export(1)
    commands = re.search(rf"## {title}\n.*?```sh\n(.*?)```", RECIPES, re.DOTALL)[1]
    for line in commands.replace("\\\n", "").splitlines():
        main(shlex.split(line)[1:])
    summary = json.loads(Path("result/summary.json").read_text())
    assert (summary["n_samples"], summary["n_features"]) == (24, n_features)
    assert list(pd.read_csv("labels.csv")["label"]) == Y
