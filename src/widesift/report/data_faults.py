"""Cautions about the training values: cells and samples that look like mistakes, and telling blanks."""

from typing import Any

import numpy as np

from widesift._messages import listing
from widesift.estimators.inputs import feature_names
from widesift.io.dataset import Dataset
from widesift.recipe.outliers import WHOLE_SAMPLE


def data_cautions(estimator: Any, dataset: Dataset) -> list[str]:
    names, samples, coding = feature_names(estimator), dataset.sample_names, estimator.model_.coding
    outliers, matrix = estimator.fit_.outliers.tolist(), dataset.table.matrix
    odd = [samples[row] for row, feature in outliers if feature == WHOLE_SAMPLE]
    cells = [(row, feature) for row, feature in outliers if feature != WHOLE_SAMPLE][:5]
    worst = [
        f"{names[j]} of {samples[i]} is {matrix.take(np.array([j])).values(np.array([i])).item():.6g}"
        for i, j in cells
    ]
    absent = dataset.readable(names[coding.features[coding.is_absence]])
    cautions = {
        f"Unusual samples, unlike all the others; check that they belong: {listing(odd)}.": odd,
        f"Extreme values were capped; check the worst: {'; '.join(worst)}.": worst,
        f"Selected as present or absent, since their blanks follow the class: {listing(absent)}. That is "
        "signal if a blank means not detected, and an artefact if the classes were measured apart.": absent,
    }
    return [text for text, found in cautions.items() if found]
