"""The commands on files that stay on disk, and what they leave when they cannot finish."""

import io
import os
import re
import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import widesift as ws
from large_files import counts, write
from studies import run, summary

posix = pytest.mark.skipif(os.name != "posix", reason="needs signals and resource limits")


def arguments(kind, folder):
    path, options = write(kind, folder, *counts(0))
    return [path, *(f"--{name}={value}" for name, value in options.items())]


def run_after(setup, *args, folder):
    """Run the command line in a new process, after the statements `setup`."""
    (folder / "scratch").mkdir()
    script = f"{setup}\nfrom widesift.cli import main\nmain()"
    return subprocess.run(
        [sys.executable, "-c", script, *map(str, args)],
        env=os.environ | {"TMPDIR": str(folder / "scratch")},
        capture_output=True,
        text=True,
    )


def test_a_small_budget_changes_no_result(tmp_path):
    data = arguments("h5ad-csr", tmp_path)
    for name, budget in (("held", []), ("backed", ["--memory", "20KB"])):
        out = tmp_path / name
        run("fit", *data, "--repeats", 1, "--normalize", "library", "--out", out, *budget)
        run("predict", out, data[0], "--out", out / "labels.csv", *budget)
        run("screen", *data, "--out", out / "ranks.csv", *budget)
        run("evaluate", out, *data, "--out", out / "cohort", *budget)
    held, backed = tmp_path / "held", tmp_path / "backed"
    assert {"x0", "x1", "x2"} <= set(summary(backed)["selected"]) == set(summary(held)["selected"])
    for file in ("labels.csv", "ranks.csv", "out_of_fold.csv", "cohort/predictions.csv"):
        pd.testing.assert_frame_equal(pd.read_csv(backed / file), pd.read_csv(held / file), atol=1e-4)


@pytest.mark.parametrize("statistic", ["adjusted", "pearson", "pvalue"])
def test_screen_takes_a_statistic_and_a_false_discovery_rate(tmp_path, statistic):
    options = "--statistic", statistic, "-k", "fdr", "--fdr", 0.2, "--seed", 3
    run("screen", *arguments("npy", tmp_path), *options, "--out", tmp_path / "ranks.csv")
    X, sheet = counts(0)
    screen = ws.FeatureScreen(statistic, k="fdr", fdr=0.2, random_state=3).fit(X, sheet["label"])
    ranks = pd.read_csv(tmp_path / "ranks.csv")
    np.testing.assert_allclose(ranks["score"], np.sort(screen.scores_)[::-1])
    assert ranks["kept"].sum() == screen.n_selected_ >= 3


@pytest.mark.parametrize(
    ("option", "message"), [("--fdr=0.1", "add -k fdr"), ("--memory=2", "as in 2GB")], ids=["fdr", "memory"]
)
def test_mistaken_options(tmp_path, capsys, option, message):
    with pytest.raises(SystemExit):
        run("screen", *arguments("npy", tmp_path), option, "--out", tmp_path / "ranks.csv")
    assert message in capsys.readouterr().err


@pytest.mark.parametrize("is_terminal", [True, False])
def test_only_a_terminal_gets_a_bar(tmp_path, monkeypatch, shrink, is_terminal):
    class Stream(io.StringIO):
        def isatty(self):
            return is_terminal

    monkeypatch.setattr(sys, "stderr", stream := Stream())
    shrink("a bar at once")
    run("screen", *arguments("h5ad-csr", tmp_path), "--memory=20KB", "--out", tmp_path / "ranks.csv")
    assert ("Reading the data" in stream.getvalue()) == is_terminal


@pytest.mark.parametrize("kind", ["npy", "bed", "h5ad-csr", "h5ad-dense", "zarr-csr", "zarr-array"])
def test_a_truncated_input(tmp_path, capsys, kind):
    data = arguments(kind, tmp_path)
    files = (
        [data[0]] if data[0].is_file() else data[0].glob("X/data/**/[0-9]*" if "csr" in kind else "**/[0-9]*")
    )
    file = next(file for file in files if file.is_file())
    os.truncate(file, file.stat().st_size // 2)
    with pytest.raises(SystemExit, match="1"):
        run("fit", *data, "--memory=20KB", "--out", tmp_path / "out")
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith(f"Error: {data[0].name} ")
    assert "copy" in line
    assert not (tmp_path / "out").exists()


@posix
def test_ctrl_c_in_a_pass(tmp_path):
    setup = (
        "import os, widesift._runtime.progress as p\n"
        f"p._listener.set(lambda done, total: done == 3 and os.kill(os.getpid(), {int(signal.SIGINT)}))"
    )
    data = arguments("h5ad-csr", tmp_path)
    ended = run_after(setup, "fit", *data, "--memory=20KB", "--out", tmp_path / "out", folder=tmp_path)
    assert (ended.returncode, ended.stderr.strip()) == (130, "Error: interrupted")
    assert not (tmp_path / "out").exists()
    assert not any((tmp_path / "scratch").iterdir())


@posix
@pytest.mark.parametrize(("memory", "way_out"), [("20KB", "set TMPDIR"), ("1GB", "another --out")])
def test_a_full_disk(tmp_path, memory, way_out):
    """A limit on the size of files makes a write fail part of the way, as a full disk does."""
    data = ["screen", *arguments("h5ad-csr", tmp_path), "--memory", memory]
    run(*data, "--out", tmp_path / "compiled.csv")
    setup = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))"
    ended = run_after(setup, *data, "--out", tmp_path / "new" / "ranks.csv", folder=tmp_path)
    (line,) = ended.stderr.splitlines()
    assert ended.returncode == 1
    assert way_out in line
    assert not (tmp_path / "new").exists()
    assert not any((tmp_path / "scratch").iterdir())


def test_the_report_of_many_samples_draws_on_some_of_them(tmp_path, shrink):
    shrink("a report on some samples")
    run("fit", *arguments("h5ad-csr", tmp_path), "--repeats=1", "--memory=200KB", "--out", tmp_path / "out")
    page = (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert re.search(r"The paths are those of 4[0-3] of the samples", page)
    assert "Selected features by class" in page
