import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import widesift as ws
from problems import mixed_frame


def polars_frame(frame, text=pl.String):
    columns = {name: [None if pd.isna(v) else v for v in column.tolist()] for name, column in frame.items()}
    return pl.DataFrame(columns).with_columns(pl.col("site", "grade").cast(text))


KINDS = {
    "nullable": lambda frame: frame.convert_dtypes(),
    "arrow": lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
    "objects": lambda frame: frame.astype(object),
    "polars": polars_frame,
    "polars categories": lambda frame: polars_frame(frame, pl.Categorical),
    "polars enums": lambda frame: polars_frame(
        frame, pl.Enum(["nose", "mid", "arm", "leg", "ear", "low", "high"])
    ),
}


@pytest.mark.parametrize("convert", KINDS.values(), ids=KINDS)
def test_every_kind_of_frame_gives_the_same_model(convert):
    frame, y = mixed_frame()
    frame["smoker"] = frame["smoker"].astype(object).mask(np.arange(len(y)) % 11 == 0, None)
    expected, model = (ws.SparseLDA(0.02).fit(X, y) for X in (frame, convert(frame)))
    assert model.levels_ == expected.levels_
    assert ("site", "nose") in set(zip(model.selected_["feature"], model.selected_["level"], strict=True))
    assert_allclose(model.predict_proba(convert(frame)), expected.predict_proba(frame), atol=1e-9)
    assert_allclose(model.predict_proba(frame), expected.predict_proba(frame), atol=1e-9)
    assert_allclose(
        ws.FeatureScreen().fit(convert(frame), y).scores_, ws.FeatureScreen().fit(frame, y).scores_
    )
