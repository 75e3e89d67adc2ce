"""PLINK and VCF."""

import gzip

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from widesift._objects import COUNTED_ALLELE, OTHER_ALLELE

NAN = np.nan
VCF = """##fileformat=VCFv4.2
##contig=<ID=1>
##contig=<ID=X>
##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">
#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT 007 b c
1 10 rs1 A G . PASS . GT 0/0 0|1 1/1
1 20 . C T . . . GT ./. ./1 0/1
1 30 rs3 G A,T . . . GT 1/2 2/2 0/0
1 40 rs4 G . . . . GT 0/0 ./. 0/0
X 50 rs5 T C . . . GT 1 0/1 .
""".replace(" ", "\t")


@pytest.fixture
def plink(tmp_path):
    # Two bits a call, lowest first: 00 is two copies of allele 1, 01 missing, 10 one copy and 11 none.
    (tmp_path / "a.v1.bed").write_bytes(bytes([0x6C, 0x1B, 1, 0b11_10_00, 0b11_11_01]))
    (tmp_path / "a.v1.bim").write_text("1\trs1\t0\t10\tA\tG\nX\t.\t0\t20\t0\tC\n")
    (tmp_path / "a.v1.fam").write_text("f 007 0 0 1 2\nf NA 0 0 0 -9\ng c 0 0 2 1\n")
    return tmp_path


@pytest.mark.parametrize("name", ["", "a.v1", "a.v1.bed", "a.v1.bim", "a.v1.fam"])
def test_plink(plink, read, name):
    data = read(plink / name)
    assert_array_equal(data.values, [[2, NAN], [1, 0], [0, 0]])
    assert (data.sample_names, data.feature_names) == (["007", "NA", "c"], ["rs1", "X:20:C:0"])
    assert data.samples["phenotype"].tolist() == ["2", "", "1"]
    assert data.features[COUNTED_ALLELE].tolist() == ["A", "0"]


def test_plink_samples_that_only_their_family_tells_apart(plink, read):
    (plink / "a.v1.fam").write_text("f 1 0 0 1 2\nf 2 0 0 1 1\ng 1 0 0 2 1\n")
    assert read(plink).sample_names == ["f_1", "f_2", "g_1"]


@pytest.mark.parametrize(
    ("suffix", "kept", "cause"),
    [("bed", -1, "need 5"), ("bed", 2, "damaged"), ("fam", -5, "6 fields"), ("bim", 0, "damaged")],
)
def test_cut_plink(plink, refused, suffix, kept, cause):
    path = plink / f"a.v1.{suffix}"
    path.write_bytes(path.read_bytes()[:kept])
    refused(plink, cause)
    path.unlink()
    refused(plink / ("a.v1.fam" if suffix == "bed" else "a.v1.bed"), f"needs {path.name}")


def test_real_plink_equals_its_array(shared, read):
    expected = np.load(shared / "data/hapmap3.npz")["X"]
    assert_array_equal(np.nan_to_num(read(shared / "data/files/plink_hapmap3").values, nan=-1), expected)


def vcf(path, text=VCF):
    cyvcf2 = pytest.importorskip("cyvcf2")
    path.write_bytes(gzip.compress(text.encode()) if path.suffix == ".gz" else text.encode())
    if path.suffix in (".bcf", ".bgz"):
        reader = cyvcf2.VCF(str(path.rename(path.with_name("plain"))))
        writer = cyvcf2.Writer(str(path), reader, mode="wb" if path.suffix == ".bcf" else "wz")
        for site in reader:
            writer.write_record(site)
        writer.close()
        reader.close()
    return path


@pytest.mark.parametrize("name", ["a.vcf", "a.vcf.gz", "a.vcf.bgz", "a.bcf", "a.txt"])
def test_vcf(tmp_path, read, name):
    data = read(vcf(tmp_path / name))
    assert data.sample_names == ["007", "b", "c"]
    assert data.feature_names == ["rs1", "1:20:C:T", "1:30:G:A", "1:30:G:T", "rs4", "rs5"]
    assert_array_equal(
        data.values.T, [[0, 1, 2], [NAN, NAN, 1], [1, 0, 0], [1, 2, 0], [0, NAN, 0], [2, 1, NAN]]
    )
    assert ("".join(data.features[COUNTED_ALLELE]), "".join(data.features[OTHER_ALLELE])) == (
        "GTAT.C",
        "ACGGGT",
    )


def test_vcf_with_a_bare_header_and_windows_line_ends(tmp_path, read, capfd):
    lines = [line for line in VCF.splitlines() if not line.startswith(("##contig", "##FORMAT"))]
    data = read(vcf(tmp_path / "a.vcf", "\r\n".join(lines)))
    assert_array_equal(data.values, read(vcf(tmp_path / "b.vcf")).values)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("name", "kept"),
    [("a.vcf", -7), ("a.vcf", -20), ("a.vcf.gz", -20), ("a.vcf.bgz", -28), ("a.bcf", -28), ("a.bcf", -50)],
)
def test_cut_vcf(tmp_path, refused, name, kept):
    path = vcf(tmp_path / name)
    path.write_bytes(path.read_bytes()[:kept])
    refused(path, "damaged")


def test_vcf_call_of_an_unlisted_allele(tmp_path, refused):
    refused(vcf(tmp_path / "a.vcf", VCF.replace("0|1", "0|2")), "1:10")


def test_a_malformed_vcf_line_is_located(tmp_path, refused):
    refused(vcf(tmp_path / "a.vcf", VCF.replace("1/2\t", "")), "line after 1:20")
