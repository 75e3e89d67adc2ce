"""A library that fails to import is not reported as absent."""

import sys

import pytest

import widesift as ws
from widesift._runtime.optional import import_optional


def test_an_absent_library_gets_its_install_command():
    with pytest.raises(
        ValueError, match=r"^this needs it; install it with: python -m pip install some-name$"
    ):
        import_optional("no_such_library.part", "this needs it", "some-name")


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("import no_such_library", "ModuleNotFoundError: No module named 'no_such_library'"),
        ("import cyvcf2.part", "ModuleNotFoundError: No module named 'cyvcf2.part'"),
        ("from os import nothing", "ImportError: cannot import name 'nothing'"),
        ("raise ValueError('dtype size\\nchanged')", "ValueError: dtype size changed"),
    ],
)
def test_a_broken_library_is_reported_with_its_error(tmp_path, monkeypatch, source, cause):
    (tmp_path / "cyvcf2.py").write_text(source)
    (tmp_path / "calls.vcf").write_text("##fileformat=VCFv4.2\n")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "cyvcf2", raising=False)
    with pytest.raises(ValueError, match=rf"^reading calls\.vcf .* installed but fails to import \({cause}"):
        ws.read(tmp_path / "calls.vcf")
