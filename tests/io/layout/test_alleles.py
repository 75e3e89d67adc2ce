import numpy as np
import pytest
from numpy.testing import assert_array_equal

from widesift.io.formats import read_file
from widesift.io.layout.alleles import align_alleles


def align(trained, new, values, frequency=0.1):
    names = [f"rs{j}" for j in range(len(trained))]
    frequency = np.broadcast_to(frequency, len(names))
    return align_alleles(names, *zip(*trained, strict=True), frequency, *zip(*new, strict=True), values)


def draw(n, frequencies):
    return np.random.default_rng(0).binomial(2, frequencies, (n, len(frequencies))).astype(float)


@pytest.mark.parametrize(
    ("trained", "new", "swapped"),
    [
        ("AG", "ag", False),
        ("AG", "GA", True),
        ("AG", "TC", False),
        ("AG", "CT", True),
        ("AG", "0G", False),
        ("AG", "0A", True),
        ("AG", ".T", True),
        ("0G", "GA", True),
        ("0G", "0A", True),
        (("AC", "A"), ("A", "AC"), True),
        ("AT", "TA", True),
    ],
)
def test_swaps_and_strand_flips(trained, new, swapped):
    values = np.array([[0], [1], [2], [np.nan]])
    aligned, _ = align([trained], [new], values)
    assert_array_equal(aligned, 2 - values if swapped else values)
    assert values[0] == 0


def test_unchanged_sites_need_no_note():
    assert align(["AG", "CT"], ["AG", "CT"], draw(5, [0.1, 0.1]))[1] == []


@pytest.mark.parametrize(("trained", "new"), [("AG", "AC"), ("AT", "CG"), ("AT", "0C"), ("AG", "12")])
def test_other_alleles_are_refused(trained, new):
    with pytest.raises(ValueError, match=f"'rs0' is '{new[0]}/{new[1]}'.*genome build"):
        align([trained], [new], np.zeros((1, 1)))


def test_frequency_finds_the_ambiguous_site_on_the_other_strand():
    sites, frequency = ["AT", "CG", "AT", *["AG"] * 5], [0.2, 0.2, 0.5, *[0.3] * 5]
    truth = draw(200, frequency)
    values = truth.copy()
    values[:, 0] = 2 - values[:, 0]
    aligned, (confirmed, turned, unknown) = align(sites, sites, values, frequency)
    assert_array_equal(aligned, truth)
    assert "confirms the strand: 'rs1'." in confirmed
    assert "shows the other strand: 'rs0'." in turned
    assert unknown.endswith(": 'rs2'.")


@pytest.mark.parametrize(("n", "others"), [(3, 0.2), (200, 0.7)], ids=["few samples", "one population"])
def test_frequency_does_not_turn_a_site_when_it_says_little(n, others):
    sites, values = ["AT", *["AG"] * 5], draw(n, [0.8, *[others] * 5])
    aligned, (note,) = align(sites, sites, values, 0.2)
    assert_array_equal(aligned, values)
    assert "cannot tell" in note


@pytest.mark.parametrize(("others", "expected"), [(["TC"] * 5, 2), (["TC", *["AG"] * 4], np.nan)])
def test_an_undecided_site_follows_the_strand_of_the_others(others, expected):
    aligned, _ = align(["AT", *["AG"] * 5], ["AT", *others], np.zeros((1, 6)))
    assert_array_equal(aligned, [[expected, 0, 0, 0, 0, 0]])


def test_no_single_real_population_is_turned(shared):
    data = read_file(shared / "data/files/plink_hapmap3", as_text=bool)
    populations, rng = np.load(shared / "data/hapmap3.npz")["y"], np.random.default_rng(0)
    means = np.array(
        [np.nanmean(data.values[populations == name], axis=0) for name in np.unique(populations)]
    )
    # The sites that differ most between populations, as a model selects, with a fifth called ambiguous.
    sites = rng.permutation(np.argsort(-means.std(axis=0))[:100])
    values, alleles = data.values[:, sites], ["AT"] * 20 + ["AG"] * 80
    for name in np.unique(populations):
        batch = values[populations == name]
        assert_array_equal(align(alleles, alleles, batch, np.nanmean(values, axis=0) / 2)[0], batch)
