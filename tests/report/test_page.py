"""The page stays small, and holds no more of the data than it shows."""

import numpy as np
import pandas as pd

from studies import fit, run, study


def test_100000_samples_fit_in_5_mb(tmp_path):
    fit(study(list("abcde"), n=100, p=5, shift=1.5), tmp_path, "--repeats", 1)
    study(list("abcde"), 1, n=100_000, p=5, shift=1.5, prefix="new").to_csv(tmp_path / "new.csv", index=False)
    run("evaluate", tmp_path, tmp_path / "new.csv", "--target", "label", "--out", tmp_path / "cohort")
    page = (tmp_path / "cohort/report.html").read_bytes()
    assert b"100,000 labelled samples" in page
    assert len(page) < 5e6


def test_the_page_names_no_sample_path_or_sheet_value(tmp_path):
    frame = study(["a", "b"], prefix="patient-")
    sheet = pd.DataFrame({"id": frame["id"], "ward": np.resize(["east-wing", "west-wing"], 60)})
    sheet.to_csv(tmp_path / "sheet.csv", index=False)
    assert fit(frame, tmp_path, "--labels", tmp_path / "sheet.csv", "--seed", 7)["confounded"] == ["ward"]
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert not any(text in page for text in ("patient-", "-wing", str(tmp_path)))
    assert "The random seed was 7" in page
    assert f"NumPy {np.__version__}" in page
