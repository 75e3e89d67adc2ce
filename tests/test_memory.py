import subprocess
import sys

import pytest

from widesift._runtime import memory as _memory


@pytest.mark.parametrize(
    ("membership", "folder", "limit", "used", "stat"),
    [
        ("0::/job/step", "job", "memory.max", "memory.current", "inactive_file"),
        ("0::/job/step", "job", "memory.high", "memory.current", "inactive_file"),
        (
            "4:memory:/job/step",
            "memory/job",
            "memory.limit_in_bytes",
            "memory.usage_in_bytes",
            "total_inactive_file",
        ),
    ],
)
def test_the_limit_of_an_enclosing_cgroup_counts(
    tmp_path, monkeypatch, membership, folder, limit, used, stat
):
    (tmp_path / folder / "step").mkdir(parents=True)
    for name, text in {
        "memory.max": "12000",
        "memory.high": "max",
        limit: "9000",
        used: "5000",
        "memory.stat": f"{stat} 2000",
        f"step/{limit}": "max",
    }.items():
        (tmp_path / folder / name).write_text(text)
    (tmp_path / "membership").write_text(membership)
    monkeypatch.setattr(_memory, "_CGROUPS", tmp_path)
    monkeypatch.setattr(_memory, "_MEMBERSHIP", tmp_path / "membership")
    assert _memory.available_memory() == 6000


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces these limits")
@pytest.mark.parametrize("limit", ["RLIMIT_DATA", "RLIMIT_AS"])
def test_resource_limits_count(limit):
    script = (
        f"import resource; resource.setrlimit(resource.{limit}, (300 * 10**6,) * 2);"
        "from widesift._runtime.memory import available_memory as free;"
        "before = free(); held = bytearray(10**8); print(before, free())"
    )
    before, after = map(int, subprocess.check_output([sys.executable, "-c", script]).split())
    assert before < 300e6
    assert before - after == pytest.approx(1e8, rel=0.05)


def test_the_budget_is_half_of_what_is_free_unless_it_is_set():
    with _memory.memory_limit(1000), _memory.memory_limit(None):
        assert _memory.budget() == 1000
    assert _memory.budget() == pytest.approx(_memory.available_memory() / 2, rel=0.3)
