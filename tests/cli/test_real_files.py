"""Files as their users keep them go through `fit` and `predict` with one command each."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import widesift as ws
from studies import run

PLINK_SHEET = "plink_hapmap3/relationships_w_pops_121708.txt"
# The data, its sheet, its target, and the samples and features that it holds.
FILES = {
    "counts": (
        "counts_gse96870/GSE96870_counts_cerebellum.csv",
        "counts_gse96870/GSE96870_coldata_cerebellum.csv",
        "time",
        (22, 41_786),
    ),
    "mixology": (
        "counts_mixology/sc_celseq2_5cl_p1.count.csv.gz",
        "counts_mixology/sc_celseq2_5cl_p1.metadata.csv.gz",
        "cell_line_demuxlet",
        (297, 15_564),
    ),
    "geo": ("geo/GSE14520-GPL571_series_matrix.txt.gz", None, "Tissue", (43, 22_268)),
    "gct": ("gct/Leukemia_hgu95av2.gct.gz", "gct/Leukemia.cls", None, (48, 12_564)),
    "h5ad": ("h5ad/10x_pbmc68k_reduced.h5ad", None, "bulk_labels", (700, 765)),
    "10x": ("10x_pbmc_small", "10x_pbmc_small_labels.csv", "cluster", (80, 240)),
    "plink": ("plink_hapmap3/data.bed", PLINK_SHEET, "population", (957, 14_389)),
    "xlsx": ("xlsx/GastricCancer_NMR.xlsx", None, "Class", (140, 149)),
}


@pytest.fixture(autouse=True)
def _in_files(shared, monkeypatch):
    monkeypatch.chdir(shared / "data" / "files")


def fit(name, out, *options):
    data, sheet, target, _ = FILES[name]
    run(
        "fit",
        data,
        *["--labels", sheet] * bool(sheet),
        *["--target", target] * bool(target),
        *["--repeats", 1, "--out", out],
        *options,
    )
    return json.loads((out / "summary.json").read_text())


def predict(model, data, out, *options):
    run("predict", model, data, "--out", out, *options)
    return pd.read_csv(out, index_col="sample", dtype={"label": str})


@pytest.mark.filterwarnings("ignore:classes .* only one or two samples")
@pytest.mark.parametrize("name", [name for name in FILES if name not in ("plink", "h5ad")])
def test_fit_then_predict(name, tmp_path):
    data, sheet, target, shape = FILES[name]
    summary = fit(name, tmp_path)
    assert (summary["n_samples"], summary["n_features"]) == shape
    assert summary["error"] < summary["baseline_error"]
    truth, labels = ws.read(data, sheet, target), predict(tmp_path, data, tmp_path / "labels.csv")
    assert list(labels.index) == truth.sample_names
    assert np.mean(labels["label"].to_numpy() != truth.y) <= summary["error"] + 0.02
    if name == "xlsx":
        assert summary["left_out"] == {
            "Idx": "identifier",
            "SampleID": "identifier",
            "SampleType": "restates the label",
        }


def test_an_h5ad_file_from_fit_to_labels(tmp_path):
    data, _, target, shape = FILES["h5ad"]
    truth, kinds = ws.read(data, target=target), ["CD19+ B", "CD56+ NK"]
    assert truth.X.shape == shape
    assert fit("h5ad", tmp_path, "--where", f"{target}={','.join(kinds)}")["error"] < 0.05
    labels, known = predict(tmp_path, data, tmp_path / "labels.csv"), np.isin(truth.y, kinds)
    assert list(labels.index) == truth.sample_names
    assert np.mean(labels["label"][known] != truth.y[known]) < 0.05


def test_genotypes_with_swapped_alleles_get_the_same_answer(tmp_path, capsys):
    data, sheet, target, shape = FILES["plink"]
    assert ws.read(data, sheet, target).X.shape == shape
    assert fit("plink", tmp_path, "--where", "population=CEU,CHB,YRI")["error"] < 0.05
    expected = predict(tmp_path, data, tmp_path / "labels.csv")

    sites = pd.read_csv("plink_hapmap3/data.bim", sep="\t", header=None)
    sites[[0, 1, 2, 3, 5, 4]].to_csv(tmp_path / "new.bim", sep="\t", header=False, index=False)
    shutil.copyfile("plink_hapmap3/data.fam", tmp_path / "new.fam")
    packed = np.fromfile(data, dtype=np.uint8)
    # The two bits of a homozygote are equal, and swapping its alleles inverts both.
    packed[3:] ^= (~(packed[3:] ^ packed[3:] >> 1) & 0b01010101) * 3
    packed.tofile(tmp_path / "new.bed")
    pd.testing.assert_frame_equal(predict(tmp_path, tmp_path / "new", tmp_path / "new.csv"), expected)
    assert "swapped" in capsys.readouterr().err


def test_another_platform_is_refused_although_every_probe_matches(shared, tmp_path, capsys):
    fit("gct", tmp_path)
    other = shared / "data" / "all_leukemia.npz"
    with np.load(other) as cohort:
        pd.DataFrame(2.0 ** cohort["X"], columns=cohort["feature_names"]).to_csv(tmp_path / "unlogged.csv")
    for data in (other, tmp_path / "unlogged.csv"):
        with pytest.raises(SystemExit):
            predict(tmp_path, data, tmp_path / "labels.csv")
        assert "another scale" in capsys.readouterr().err
    assert len(predict(tmp_path, other, tmp_path / "labels.csv", "--skip-scale-check")) == 128


def test_the_raw_layer_is_pointed_to_and_remembered(tmp_path):
    data, _, target, _ = FILES["h5ad"]
    assert "--layer raw" in " ".join(ws.read(data, target=target).notes)
    raw = ws.read(data, target=target, layer="raw")
    assert sparse.issparse(raw.X)
    model = ws.SparseLDA().fit(raw.table, raw.y)
    model.metadata_.update(raw.metadata)
    ws.save(model, tmp_path / "model.npz")
    assert list(predict(tmp_path, data, tmp_path / "labels.csv")["label"]) == list(model.predict(raw.table))


def test_placeholder_ids_give_way_to_symbols():
    assert ws.read("10x_pbmc_small").feature_names[:2] == ["MS4A1", "CD79B"]


def test_patients_are_extracted_from_the_names_of_their_samples():
    data = FILES["geo"][0]
    with pytest.raises(ValueError, match=r"--group-pattern|group is empty"):
        ws.read(data, target="Tissue", groups="Individual")
    paired = ws.read(
        data, target="Tissue", groups="Individual", group_pattern="(.+?)[AB]?$", where="Individual!="
    )
    assert list(paired.groups[3:5]) == ["03-212", "03-212"]


def test_results_show_symbols(tmp_path, capsys):
    data, _, target, _ = FILES["xlsx"]
    (tmp_path / "names.csv").write_text("peak,name\n" + "".join(f"M{j},acid {j}\n" for j in range(1, 150)))
    options = ["--annotation", tmp_path / "names.csv", "--where", "SampleType!=QC"]
    assert fit("xlsx", tmp_path, *options)["classes"] == ["BN", "GC", "HE"]
    assert "'acid " in capsys.readouterr().out
    run("screen", data, "--target", target, *options, "--out", tmp_path / "rank.csv")
    for name in ("features.csv", "rank.csv"):
        table = pd.read_csv(tmp_path / name)
        assert list(table["symbol"]) == [name.replace("M", "acid ") for name in table["feature"]]
