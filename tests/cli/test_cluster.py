"""The estimators and the commands on a Dask cluster of two worker processes."""

import logging
import os
import socket
import sys
import tracemalloc

import dask
import dask.array as da
import numpy as np
import pandas as pd
import psutil
import pytest
from distributed import Client, LocalCluster, SchedulerPlugin
from scipy import sparse

import widesift as ws
from large_files import counts, write
from studies import run, summary
from widesift._runtime.progress import reporting


@pytest.fixture(scope="module")
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": logging.CRITICAL}
    with LocalCluster(
        n_workers=2, threads_per_worker=1, scheduler_kwargs={"dashboard": False}, **options
    ) as started:
        yield started


@pytest.fixture
def client(cluster):
    with Client(cluster) as connected:
        connected.wait_for_workers(2)
        yield connected


def fit(X, y):
    return ws.SparseLDA(alpha=0.3, normalize="library").fit(X, y)


@pytest.mark.parametrize(("chunks", "form"), [((60, -1), np.asarray), ((60, 150), sparse.csr_matrix)])
def test_a_dask_array_gives_the_model_in_memory(client, chunks, form):
    X, sheet = counts(0)
    lazy = da.from_array(X, chunks).map_blocks(form)
    model, expected = fit(lazy, sheet["label"]), fit(X, sheet["label"])
    assert expected.get_support()[:3].all()
    np.testing.assert_allclose(model.coef_, expected.coef_, rtol=1e-4, atol=1e-6)
    np.testing.assert_array_equal(model.predict(lazy), expected.predict(X))


@pytest.mark.parametrize("kind", ["npy", "bed", "h5ad-csr", "zarr-dense"])
def test_workers_read_the_file(cluster, tmp_path, monkeypatch, kind):
    monkeypatch.chdir(tmp_path)  # which is not the workers' folder
    path, options = write(kind, tmp_path, *counts(0))
    data = [path.name, *(f"--{name}={value}" for name, value in options.items()), "--where=site!=b"]
    training = ws.read(path, **options)
    ws.save(ws.SparseLDA(alpha=0.3).fit(training.table, training.y), "model.npz")
    remote = "--scheduler", cluster.scheduler_address, "--memory", "1MB"
    for name, extra in (("here", ()), ("there", remote)):
        for command in (["screen", *data, "--drop=x5"], ["predict", "model.npz", path.name]):
            before = cluster.scheduler.n_tasks
            run(*command, *extra, "--out", f"{name}-{command[0]}.csv")
            assert (cluster.scheduler.n_tasks > before) == bool(extra)
    for command in ("screen", "predict"):
        pd.testing.assert_frame_equal(*(pd.read_csv(f"{name}-{command}.csv") for name in ("here", "there")))


def test_fit_and_evaluate(cluster, tmp_path):
    path, _ = write("h5ad-csc", tmp_path, *counts(0))
    for name, extra in (("here", ()), ("there", ("--scheduler", cluster.scheduler_address))):
        out = tmp_path / name
        run("fit", path, "--target=label", "--normalize=none", "--repeats=1", *extra, "--out", out)
        run("evaluate", out, path, "--target=label", *extra, "--out", out / "cohort")
    here, there = summary(tmp_path / "here"), summary(tmp_path / "there")
    assert (there["selected"], there["error"]) == (here["selected"], here["error"])
    assert summary(tmp_path / "there/cohort")["error"] == summary(tmp_path / "here/cohort")["error"]


def test_the_client_never_holds_the_matrix(client, tmp_path):
    X, sheet = counts(0, n=1200, p=10_000)
    path, options = write("npy", tmp_path, X, sheet)

    def work():
        data = ws.read(path, **options, distribute=True, memory="200MB")
        return ws.SparseLDA(alpha=0.3).fit(data.table, data.y)

    work()  # compiles
    tracemalloc.start()
    model = work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert model.get_support(indices=True).tolist() == [0, 1, 2]
    assert peak < X.nbytes / 3


def test_a_small_format_gets_a_note(cluster, tmp_path, capsys):
    X, sheet = counts(0, p=5)
    pd.DataFrame(X).add_prefix("x").assign(label=sheet["label"]).to_csv(tmp_path / "a.csv", index=False)
    remote = "--scheduler", cluster.scheduler_address
    run("screen", tmp_path / "a.csv", "--target=label", *remote, "--out", tmp_path / "ranks.csv")
    assert "a.csv is handled here, without the cluster" in capsys.readouterr().err


def test_workers_count_sparse_rows(client, tmp_path):
    X, sheet = counts(0, n=3000, p=60)
    X[:, 10:] *= np.random.default_rng(0).uniform(1, 2, (3000, 50)).astype(np.float32) * (X[:, 10:] > 2)
    path, options = write("h5ad-csr", tmp_path, X, sheet)
    options |= {"distribute": True, "one_pass": True, "memory": "500KB", "where": "site!=b", "drop": "x0"}
    data, rows = ws.read(path, **options), sheet["site"] != "b"
    expected = ws.FeatureScreen().fit(X[rows, 1:], sheet["label"][rows]).scores_
    np.testing.assert_array_equal(ws.FeatureScreen().fit(data.table, data.y).scores_, expected)
    np.testing.assert_array_equal(data.X, X[rows, 1:])


def test_killing_a_worker_gives_the_same_result(client, tmp_path):
    X, sheet = counts(0)
    path, options = write("h5ad-csr", tmp_path, X, sheet)
    data = ws.read(path, **options, distribute=True, memory="500KB")
    workers = client.run(os.getpid)
    victim, pid = workers.popitem()

    class Kill(SchedulerPlugin):
        """Strikes when the worker has just finished a task, so that its result is lost with it."""

        struck = False

        def transition(self, key, start, finish, *args, worker=None, **kwargs):
            if finish == "memory" and worker == victim and len(passes) >= 2 and not self.struck:
                self.struck = True
                psutil.Process(pid).kill()

    def work(X, y):
        return fit(X, y).coef_

    passes, plugin = [], Kill()
    client.cluster.scheduler.add_plugin(plugin, name="kill")
    with reporting(lambda done, total: done or passes.append(total)):
        result = work(data.table, data.y)
    client.cluster.scheduler.remove_plugin("kill")
    assert plugin.struck
    np.testing.assert_allclose(result, work(X, sheet["label"]), rtol=1e-4, atol=1e-6)


def test_an_unreachable_scheduler(tmp_path, capsys):
    path, _ = write("h5ad-csr", tmp_path, *counts(0))
    with socket.socket() as deaf, dask.config.set({"distributed.comm.timeouts.connect": "200ms"}):
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        with pytest.raises(SystemExit, match="1"):
            run("screen", path, "--target=label", "--scheduler", address, "--out", tmp_path / "ranks.csv")
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith(f"Error: cannot reach a Dask scheduler at '{address}'")


def test_a_missing_extra(cluster, tmp_path, capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(SystemExit, match="1"):
        run("screen", "a.npy", "--scheduler", cluster.scheduler_address, "--out", tmp_path / "ranks.csv")
    assert "pip install 'dask[array,distributed]'" in capsys.readouterr().err
