import bz2
import gzip
import lzma
import zipfile

import pytest

import widesift as ws
from widesift.io import limits
from widesift.io.formats import read_file


def test_biobank_shapes_are_within_the_limits():
    limits.check_size("a.bed", 1_000_000, 1_500_000_000, 1000)
    with pytest.raises(ValueError, match=r"a\.bed declares .* samples, past the limit"):
        limits.check_size("a.bed", limits.MAX_SAMPLES + 1, 1, 0)
    with pytest.raises(ValueError, match=r"needs at least 1,000,000 GB of memory"):
        limits.check_size("a.bed", 10, 10, 10**15)


@pytest.mark.parametrize("pack", [bytes, gzip.compress, bz2.compress, lzma.compress, None])
def test_text_is_judged_by_its_unpacked_size(tmp_path, monkeypatch, pack):
    monkeypatch.setattr(limits, "available_memory", lambda: 10**6)
    path = tmp_path / "a.csv"

    def read(n_rows):
        text = b"a,b\n" + b"1,2\n" * n_rows
        if pack:
            path.write_bytes(pack(text))
        else:
            with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
                archive.writestr("a.csv", text)
        return read_file(path, as_text=lambda name: False)

    assert len(read(100).lines) == 100
    with pytest.raises(ValueError, match="memory"):
        read(100_000)


def test_short_cells_are_judged_by_their_number(tmp_path, monkeypatch):
    (tmp_path / "a.csv").write_text(",".join(f"g{j}" for j in range(100)) + ("\n" + "0," * 99 + "1") * 100)
    monkeypatch.setattr("widesift.io.limits.available_memory", lambda: 120_000)
    with pytest.raises(ValueError, match=r"a\.csv needs at least"):
        ws.read(tmp_path / "a.csv")
