import sys

import numpy as np
import pytest

NAMES = [
    "a.xlsx",
    "a.ods",
    "a.parquet",
    "a.npy",
    "a.npz",
    "a_series_matrix.txt",
    "a.gct",
    "a.mtx",
    "a.h5ad",
    "a.h5",
    "a.rds",
    "a.vcf",
    "a.vcf.gz",
    "a.bcf",
]


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(
    "content",
    [b"", b"<html>Not found</html>\n", np.random.default_rng(0).bytes(999)],
    ids=["empty", "page", "noise"],
)
def test_a_foreign_file_gets_one_line(tmp_path, refused, name, content):
    (tmp_path / name).write_bytes(content)
    refused(tmp_path / name, name)


@pytest.mark.parametrize(
    ("name", "module", "package"),
    [
        ("a.xlsx", "python_calamine", "python-calamine"),
        ("a.parquet", "pyarrow", "pyarrow"),
        ("a.h5ad", "anndata", "anndata"),
        ("a.vcf", "cyvcf2", "cyvcf2"),
    ],
)
def test_a_missing_library_gives_the_install_command(tmp_path, refused, monkeypatch, name, module, package):
    (tmp_path / name).touch()
    monkeypatch.setitem(sys.modules, module, None)
    refused(tmp_path / name, f"python -m pip install {package}$")


def test_a_folder_stands_for_its_one_data_set(tmp_path, read, refused):
    refused(tmp_path, "no data file")
    (tmp_path / "sheet.csv").write_text("id,label\na,x\nb,y\n")
    assert read(tmp_path).source == "sheet.csv"
    np.save(tmp_path / "a.npy", np.eye(2))
    assert read(tmp_path).source == "a.npy"
    np.save(tmp_path / "b.npy", np.eye(2))
    refused(tmp_path, "'a.npy', 'b.npy'")


def test_an_option_of_another_format_is_refused(tmp_path, refused):
    (tmp_path / "a.csv").write_text("id,label\na,x\nb,y\n")
    refused(tmp_path / "a.csv", "--layer", layer="raw")
    refused(tmp_path / "a.csv", "--worksheet", worksheet="Data")


def test_a_format_that_is_not_read_gives_the_way_out(tmp_path, refused):
    (tmp_path / "a.pgen").touch()
    refused(tmp_path / "a.pgen", "plink --make-bed")


@pytest.mark.parametrize(
    ("folder", "shape", "column"),
    [
        ("geo", (43, 22268), "Tissue"),
        ("gct", (48, 12564), "class"),
        ("h5ad", (700, 765), "bulk_labels"),
        ("10x_pbmc_small", (80, 240), None),
        ("plink_hapmap3", (957, 14389), "IID"),
    ],
)
def test_real_folders(shared, read, folder, shape, column):
    data = read(shared / "data/files" / folder)
    assert data.values.shape == (len(data.sample_names), len(data.feature_names)) == shape
    assert column is None or all(data.samples[column])


def test_real_workbook_equals_its_array(shared, read):
    raw, expected = read(shared / "data/files/xlsx"), np.load(shared / "data/gastric_nmr.npz")
    assert raw.numbers[:, 4:].shape == (140, 149)
    np.testing.assert_allclose(raw.numbers[raw.texts[3] != "QC", 4:], expected["X"], rtol=1e-6)
