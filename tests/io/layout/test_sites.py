"""A model's variants are found by position and alleles, whatever a new file calls them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import widesift as ws

pytest.importorskip("cyvcf2")

Y = np.resize(["a", "b"], 40)
HEADER = '##fileformat=VCFv4.2\n##FORMAT=<ID=DS,Number=A,Type=Float,Description="">\n'


def counts(ploidy=2):
    return np.random.default_rng(0).binomial(ploidy, np.where(Y == "a", 0.1, 0.9))


def calls(copies, ploidy=2, allele="1"):
    return ["/".join(["0"] * (ploidy - k) + [allele] * k) for k in copies]


@pytest.fixture
def vcf(tmp_path):
    def write(site, cells, field="GT"):
        names = " ".join(f"s{i}" for i in range(len(cells)))
        lines = (
            f"#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT {names}\n{site} . . . {field} {' '.join(cells)}\n"
        )
        (path := tmp_path / f"{len(list(tmp_path.iterdir()))}.vcf").write_text(
            HEADER + lines.replace(" ", "\t")
        )
        return path

    return write


def fit(path, **options):
    ws.save(ws.SparseLDA().fit(ws.read(path, **options).table, Y), path.with_suffix(".npz"))
    return ws.load(path.with_suffix(".npz"))


@pytest.mark.parametrize("name", ["rs1", "."])
@pytest.mark.parametrize(
    ("site", "cells"),
    [
        ("chr1 100 other G A", calls(counts())),
        ("1 100 . A G", calls(2 - counts())),
        ("1 100 rs1 G T,A", calls(counts(), allele="2")),
        ("1 100 rs1 G A,*", calls(counts())),
        ("1 100 . GT G,AT", calls(counts(), allele="2")),
    ],
)
def test_a_site_under_another_name(vcf, name, site, cells):
    model = fit(vcf(f"1 100 {name} G A", calls(counts())))
    assert_array_equal(ws.read(vcf(site, cells), model=model).X.iloc[:, 0], counts())


@pytest.mark.parametrize(("alt", "call"), [(".", "0/0"), ("T", "0/1"), ("<NON_REF>", "0/0")])
def test_an_allele_that_the_batch_lacks_counts_zero(vcf, alt, call):
    model = fit(vcf("1 100 . G A", calls(counts())))
    new = ws.read(vcf(f"1 100 . G {alt}", [call, "./."]), model=model)
    assert_array_equal(new.X.iloc[:, 0], [0, np.nan])


@pytest.mark.parametrize("site", ["1 101 . G A", "2 100 . G A", "1 100 . C A"])
def test_another_site_is_not_taken_for_it(vcf, site):
    with pytest.raises(ValueError, match="0 of the model's 1 features"):
        ws.read(vcf(site, calls(counts())), model=fit(vcf("1 100 . G A", calls(counts()))))


def test_a_model_that_recorded_no_sites_finds_them_in_its_names(vcf):
    model = fit(vcf("1 100 . G A", calls(counts())))
    del model.metadata_["site"]
    assert_array_equal(ws.read(vcf("1 100 . A G", calls(2 - counts())), model=model).X.iloc[:, 0], counts())


def test_nameless_plink_sites_with_swapped_alleles(tmp_path):
    for name, alleles, copies in (("train", "A G", counts()), ("new", "G A", 2 - counts())):
        packed = np.array([3, 2, 0])[copies].reshape(-1, 4) @ [1, 4, 16, 64]
        (tmp_path / f"{name}.bed").write_bytes(bytes([0x6C, 0x1B, 1, *packed]))
        (tmp_path / f"{name}.bim").write_text(f"1 . 0 100 {alleles}\n")
        (tmp_path / f"{name}.fam").write_text("".join(f"f{i} s{i} 0 0 1 1\n" for i in range(40)))
    new = ws.read(tmp_path / "new.bed", model=fit(tmp_path / "train.bed"))
    assert_array_equal(np.asarray(new.X)[:, 0], counts())


def test_a_swap_follows_the_ploidy(vcf):
    model = fit(vcf("1 100 rs1 G A", calls(counts(4), 4)))
    swapped = calls(4 - counts(4), 4)
    assert_array_equal(ws.read(vcf("1 100 rs1 A G", swapped), model=model).X.iloc[:, 0], counts(4))
    with pytest.raises(ValueError, match="differ in ploidy"):
        ws.read(vcf("1 100 rs1 A G", [*swapped, "0/1"]), model=model)


def test_dosages(vcf):
    only = ws.read(vcf("1 100 . G A,T", ["0.1,1.5", ".", "2,0"], "DS"))
    assert_allclose(only.X, [[0.1, 1.5], [np.nan, np.nan], [2, 0]])
    dosages = 0.9 * counts()
    both = vcf("1 100 . G A", list(map("{}:{}".format, calls(counts()), dosages)), "GT:DS")
    assert_array_equal(ws.read(both).X.iloc[:, 0], counts())
    assert_allclose(ws.read(both, model=fit(both, layer="DS")).X.iloc[:, 0], dosages)


def test_a_frame_of_genotypes_and_covariates_fits_the_model_of_its_table(vcf, tmp_path):
    (tmp_path / "sheet.csv").write_text(
        "id,y,age\n" + "".join(f"s{i},{y},{i % 7}\n" for i, y in enumerate(Y))
    )
    data = ws.read(vcf("1 100 rs1 G A", calls(counts())), tmp_path / "sheet.csv", "y", covariates="age")
    model = ws.SparseLDA(covariates=data.covariates).fit(data.table, data.y)
    assert_array_equal(model.predict(data.X), model.predict(data.table))


def test_a_frame_of_genotypes_carries_its_alleles(vcf):
    train, swapped = vcf("1 100 rs1 G A", calls(counts())), vcf("1 100 rs1 A G", calls(2 - counts()))
    model = ws.SparseLDA().fit(ws.read(train).X.iloc[:30], Y[:30])
    with pytest.raises(ValueError, match="counts other alleles"):
        model.predict(ws.read(swapped).X)
    assert_array_equal(model.predict(ws.read(swapped, model=model).X), model.predict(ws.read(train).X))
