"""The cache of machine code is never stale, and never the cause of an error."""

import os
import shutil
import subprocess
import sys

import pytest

from widesift._runtime import compiling

PROGRAM = """
import sys
from tiny.outer import outer
values = [outer(eval(argument)) for argument in sys.argv[1:]]
print(*values, "compiled", sum(outer.stats.cache_misses.values()))
"""
SOURCE = "from tiny._runtime.compiling import kernel, subroutine\n"
INNER = SOURCE + "@subroutine\ndef inner(x): return x + {}\n"
OUTER = SOURCE + "from tiny.inner import inner\n@kernel\ndef outer(x): return 2 * inner(x)\n"


@pytest.fixture
def folder(tmp_path):
    """Holds a package whose one kernel calls a subroutine in another file."""
    (tmp_path / "tiny/_runtime").mkdir(parents=True)
    shutil.copy(compiling.__file__, tmp_path / "tiny/_runtime")
    (tmp_path / "tiny/inner.py").write_text(INNER.format(1))
    (tmp_path / "tiny/outer.py").write_text(OUTER)
    return tmp_path


def start(folder, *arguments):
    cache = dict.fromkeys(["NUMBA_CACHE_DIR", "XDG_CACHE_HOME", "HOME"], str(folder / "cache"))
    command = [sys.executable, "-B", "-W", "error", "-c", PROGRAM, *arguments]
    return subprocess.Popen(command, cwd=folder, env=os.environ | cache, stdout=subprocess.PIPE, text=True)


def run(folder, *arguments):
    return start(folder, *arguments).communicate()[0].strip()


def test_a_change_to_a_subroutines_file_compiles_again_and_leaves_no_old_code(folder):
    assert run(folder, "3") == "8 compiled 1"
    (folder / "tiny/inner.py").write_text(INNER.format(2))
    assert run(folder, "3") == "10 compiled 1"
    assert len(list(folder.rglob("*.nb?"))) == 1


def test_damaged_files_are_replaced_and_unusable_ones_are_passed_over(folder):
    arguments, values = ["3", "0.5", "True", "1j"], "8 3.0 4 (2+2j)"
    assert run(folder, *arguments) == f"{values} compiled 4"
    empty, cut, changed, unusable = folder.rglob("*.nbc")
    empty.write_bytes(b"")
    cut.write_bytes(cut.read_bytes()[:-100])
    changed.write_bytes(changed.read_bytes().replace(b"outer", b"OUTER"))
    unusable.unlink()
    unusable.mkdir()  # unlike permissions, this stops root from reading and writing too
    assert run(folder, *arguments) == f"{values} compiled 4"
    assert run(folder, *arguments) == f"{values} compiled 1"


def test_kernels_run_with_no_folder_for_the_cache(folder):
    (folder / "cache").touch()
    (folder / "tiny/__pycache__").touch()
    assert run(folder, "3") == "8 compiled 1"


def test_processes_that_compile_at_once_keep_each_others_code(folder):
    processes = [start(folder, argument) for argument in ("3", "0.5", "3")]
    assert [process.communicate()[0].split()[0] for process in processes] == ["8", "3.0", "8"]
    assert run(folder, "3", "0.5") == "8 3.0 compiled 0"
