"""Of two runs that write to one place, one succeeds, and the results are all its own."""

import os
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest

from studies import fit, run, study
from widesift.cli.outputs import write_outputs


@pytest.mark.parametrize("has_links", [True, False])
def test_one_of_several_writers_wins(tmp_path, monkeypatch, has_links):
    def no_links(*_):
        raise PermissionError

    if not has_links:
        monkeypatch.setattr(os, "link", no_links)
    start = Barrier(4)

    def write(number):
        start.wait()
        names = "abc" if number % 2 else "cba"
        write_outputs({tmp_path / "out" / name: bytes([number]) for name in names}, force=False)

    with ThreadPoolExecutor(4) as pool:
        errors = [job.exception() for job in [pool.submit(write, number) for number in range(4)]]
    assert sum(isinstance(error, ValueError) for error in errors) == 3
    found = {path.name: path.read_bytes() for path in (tmp_path / "out").iterdir()}
    assert found == dict.fromkeys("abc", bytes([errors.index(None)]))


@pytest.mark.parametrize("command", ["fit", "evaluate", "predict", "screen", "demo"])
def test_a_result_that_appears_during_the_run_is_kept(tmp_path, monkeypatch, capsys, command):
    fit(study(["a", "b"]), tmp_path, "--repeats", 1)
    data, out = tmp_path / "train.csv", tmp_path / "out"
    rival = out / ("report.html" if command in ("fit", "evaluate", "demo") else "table.csv")
    arguments = {
        "fit": [data, "--target", "label", "--repeats", 1, "--out", out],
        "evaluate": [tmp_path, tmp_path / "new.csv", "--target", "label", "--out", out],
        "predict": [tmp_path, data, "--out", rival],
        "screen": [data, "--target", "label", "--out", rival],
        "demo": ["--out", out],
    }[command]
    study(["a", "b"], seed=1, prefix="t").to_csv(tmp_path / "new.csv", index=False)
    out.mkdir()
    sync = os.fsync
    monkeypatch.setattr(os, "fsync", lambda file: (rival.write_text("theirs"), sync(file)))

    with pytest.raises(SystemExit, match="1"):
        run(command, *arguments)
    assert f"{rival} appeared during this run" in capsys.readouterr().err
    assert [path for path in out.iterdir() if path.name != "demo.csv"] == [rival]
    assert rival.read_text() == "theirs"

    monkeypatch.setattr(os, "fsync", sync)
    run(command, *arguments, "--force")
    assert rival.read_text() != "theirs"
