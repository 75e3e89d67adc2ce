"""Small made-up studies, and the command line run on them."""

import json

import numpy as np
import pandas as pd

from widesift.cli import main


def run(*args):
    main([str(arg) for arg in args])


def study(classes, seed=0, n=60, p=30, shift=4.0, prefix="s"):
    """Noise, but for the feature g<k>, which is raised in the k-th of the distinct `classes`."""
    rng = np.random.default_rng(seed)
    labels = np.resize(np.array(classes, dtype=object), n)
    values = rng.normal(size=(n, p))
    values[np.arange(n), pd.factorize(labels)[0]] += shift
    frame = pd.DataFrame(values.round(4)).add_prefix("g")
    return frame.assign(id=[f"{prefix}{i}" for i in range(n)], label=labels)


def fit(frame, folder, *options):
    """Run `fit` with its results in `folder`, and return the summary."""
    frame.to_csv(folder / "train.csv", index=False)
    run("fit", folder / "train.csv", "--target", "label", "--out", folder, *options)
    return summary(folder)


def summary(folder):
    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    return json.loads((folder / "summary.json").read_text(), parse_constant=refuse)
