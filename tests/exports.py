"""A study of 24 samples, and the files that tools would write of it, in the current folder."""

from pathlib import Path

import numpy as np
import pandas as pd

import widesift as ws

SAMPLES = [f"K{i:02}" for i in range(1, 25)]
Y = ["ctl", "case"] * 12
GENES = [f"GENE{j}x" for j in range(40)]


def counts(seed=0, names=GENES, effect=4):
    """Features in rows. The first five are higher in the cases."""
    means = np.random.default_rng(0).uniform(100, 900, (len(names), 1)) * np.ones(24)
    means[:5, 1::2] *= effect
    values = np.random.default_rng(seed).poisson(means)
    return pd.DataFrame(values, pd.Index(names, name="gene"), SAMPLES)


def write(frame, name="data.tsv", above="", **options):
    Path(name).write_text(above + frame.to_csv(sep="," if name.endswith("csv") else "\t", **options))
    return name


def write_sheet(names=SAMPLES, **columns):
    write(pd.DataFrame({"sample": names, "group": Y} | columns)[::-1], "sheet.csv", index=False)


def read(name="data.tsv", **options):
    return ws.read(name, "sheet.csv", "group", **options)


def fit(data, **settings):
    """The model as it comes back from its file."""
    ws.save(ws.SparseLDA(**settings).fit(data.table, data.y), "model.npz")
    return ws.load("model.npz")


def predict(model, name="data.tsv", **options):
    new = ws.read(name, model=model, **options)
    return dict(zip(new.sample_names, model.predict(new.table), strict=True))


def assert_is_the_study(data, frame=None):
    frame = counts() if frame is None else frame
    assert (data.sample_names, list(data.y), data.feature_names) == (SAMPLES, Y, list(frame.index))
    np.testing.assert_array_equal(data.X, frame.T)


def maxquant(seed=0):
    """proteinGroups.txt, with a decoy, a contaminant and a protein known only by a site as its first rows."""
    lfq = counts(seed, ["REV__P0", "CON__P1", *(f"P{j}" for j in range(2, 40))]) * 1000
    blocks = {"Peptides ": lfq % 7, "Intensity ": lfq * 2, "LFQ intensity ": lfq}
    table = pd.concat([block.add_prefix(word) for word, block in blocks.items()], axis=1)
    table.insert(0, "Gene names", GENES)
    table.insert(1, "Score", np.random.default_rng(0).uniform(2, 300, 40))
    table.insert(2, "Intensity", 2 * lfq.sum(axis=1))
    for j, title in enumerate(["Reverse", "Potential contaminant", "Only identified by site"]):
        table[title] = np.where(np.arange(40) == j, "+", "")
    return table.assign(**{"Oxidation (M) site IDs": np.arange(40) % 9}).rename_axis("Protein IDs"), lfq[3:]


def with_p_values(frame, name, p_name):
    """Each sample's column, followed by one of detection p-values."""
    parts = [
        part
        for s in frame
        for part in (frame[s].rename(name.format(s)), (1e-3 / frame[s]).rename(p_name.format(s)))
    ]
    return pd.concat(parts, axis=1)
