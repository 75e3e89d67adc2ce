"""Read version 1, a tree of tagged values, as the entries of version 2. Every name here is frozen."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import sparse

_KINDS = {"SparseLDA": "sparse", "SparseLDACV": "tuned", "PenalizedLDA": "quadratic"}


def migrate(header: dict[str, Any], arrays: Mapping[str, Any]) -> dict[str, Any]:
    def decode(value: Any) -> Any:
        match value:
            case list():
                return [decode(item) for item in value]
            case {"tuple": items}:
                return tuple(decode(items))
            case {"mapping": pairs}:
                return dict(decode(pairs))
            case {"fields": fields}:
                return {name: decode(item) for name, item in fields.items()}
            case {"objects": items}:
                return np.array(items, dtype=object)
            case {"sparse": cells, "shape": shape}:
                return sparse.coo_array(decode(cells), shape=tuple(shape))
            case {"array": name}:
                return arrays[name]
            case dict():
                raise ValueError("an entry is of an unknown kind")
        return value

    fitted = decode(header["fitted"])
    fit, watched = fitted["fit_"], fitted["reference_"]
    model, screen = fit["model"], fit["screen"] or {}
    entries = {
        "kind": _KINDS[header["estimator"]],
        "input/width": fitted["n_features_in_"],
        "input/names": fitted.get("feature_names_in_"),
        "prediction/normalization": model["normalizer"]["method"],
        "prediction/is_normalized": model["normalizer"]["measured"],
        "prediction/multiplier": model["normalizer"]["size"],
        "prediction/column_feature": model["coding"]["features"],
        "prediction/column_level": model["coding"]["level"],
        "prediction/categories": model["coding"]["levels"],
        "prediction/labels": model["classes"],
        "prediction/column_center": model["mean"],
        "prediction/projection": model["scalings"],
        "prediction/score_matrix": model["slopes"],
        "prediction/score_intercepts": model["offsets"],
        "prediction/class_shares": model["priors"],
        "prediction/link_exponent": model["sharpness"],
        "prediction/column_spread": model["sd"],
        "prediction/class_centers": model["class_means"],
        "prediction/class_spread": model["within"],
        "prediction/novelty_unit": model["radius"],
        "prediction/watched": watched["features"],
        "prediction/watched_in_model": watched["selected"],
        "prediction/watched_min": watched["low"],
        "prediction/watched_max": watched["high"],
        "prediction/watched_magnitude": watched["typical"],
        "prediction/sample_magnitudes": watched["sizes"],
        "prediction/integer_fraction": watched["whole_share"],
        "prediction/largest_input": watched["raw_high"],
        "prediction/library_fractions": watched["library_shares"],
        "summary/importance": model["weight"],
        "summary/marked_class": model["marks"],
        "summary/duplicates": model["twins"],
        "summary/axis_centers": model["centroids"],
        "summary/penalty": model["alpha"],
        "summary/l2_ratio": model["ridge"],
        "summary/duality_gap": model["gap"],
        "summary/is_logistic": model["restacked"],
        "diagnostics/screen_statistic": screen.get("scores"),
        "diagnostics/screen_passed": screen.get("kept"),
        "diagnostics/chosen_candidate": fit["best_index"],
    }
    return (
        {name: value for name, value in entries.items() if value is not None}
        | {f"settings/{name}": value for name, value in decode(header["parameters"]).items()}
        | {f"input/notes/{name}": value for name, value in fitted["metadata_"].items()}
        | {f"diagnostics/tuning/{name}": value for name, value in (fit["results"] or {}).items()}
    )
