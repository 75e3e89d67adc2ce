"""Samples are found inside paths, prefixes, suffixes and barcodes, and other columns are not samples."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import widesift as ws
from exports import (
    SAMPLES,
    Y,
    assert_is_the_study,
    counts,
    fit,
    maxquant,
    predict,
    read,
    with_p_values,
    write,
    write_sheet,
)

TRUTH = dict(zip(SAMPLES, Y, strict=True))
DECORATIONS = [
    "/data/bam/{}.sorted.bam",
    "D:\\raw\\2024_{}.d",
    "X.data.{}.bam",
    "star/{}Aligned.sortedByCoord.out.bam",
    "run/{0}/{0}.bam",
    "{}.mzML Peak area",
    "{}-01A-11R",
]


@pytest.mark.parametrize("form", DECORATIONS)
@pytest.mark.parametrize("in_rows", [False, True])
def test_a_name_is_found_in_its_decoration(form, in_rows):
    frame = counts().rename(columns=form.format)
    data = read(write(frame.T if in_rows else frame))
    assert_is_the_study(data)
    assert "'K01'" in " ".join(data.notes)
    assert list(predict(fit(data)).values()) == Y


def test_featurecounts():
    frame = counts().rename(columns="/bam/{}.bam".format)
    for title, cell in {
        "Length": 795,
        "Strand": "+;+",
        "End": "50;200",
        "Start": "10;90",
        "Chr": "1;1",
    }.items():
        frame.insert(0, title, cell)
    data = read(write(frame, above='# Program:featureCounts v2.0.1; Command:"featureCounts"\n'))
    assert_is_the_study(data)
    write(counts(1).rename(columns="/elsewhere/{}.cram".format))
    assert list(predict(fit(data)).values()) == Y


def test_the_sheet_may_hold_the_longer_names():
    write_sheet([f"fastq/{name}_R1.fq.gz" for name in SAMPLES])
    assert_is_the_study(read(write(counts())))


def test_decorated_names_may_have_lost_their_zeros():
    assert_is_the_study(read(write(counts().rename(columns=lambda name: f"k{int(name[1:])}.bam"))))


def test_a_name_is_not_found_inside_a_longer_one():
    names = [f"S{i}" for i in range(1, 24)] + ["S1_2"]
    write_sheet(names)
    data = read(write(counts().set_axis([f"{name}.bam" for name in names], axis=1)))
    assert (data.sample_names, list(data.y)) == (names, Y)


def test_barcodes_join_patients_unless_one_has_two_samples():
    patients = [f"TCGA-ZZ-X{i:03}" for i in range(24)]
    write_sheet(patients)
    frame = counts().set_axis([f"{name}-01" for name in patients], axis=1)
    assert read(write(frame)).sample_names == patients
    write(frame.assign(**{"TCGA-ZZ-X003-11": 5}))
    with pytest.raises(ValueError, match=r"fits 'TCGA-ZZ-X003-01', 'TCGA-ZZ-X003-11'.*--sample-pattern"):
        read()
    data = read(sample_pattern="(.+)-01")
    assert (data.sample_names, list(data.y)) == (patients, Y)


def test_the_pattern_that_is_offered_works_where_barcodes_vary():
    patients = [f"TCGA-ZZ-X{i:03}" for i in range(24)]
    write_sheet(patients)
    frame = counts().set_axis([f"{name}-01A-11R-A{i}B-07" for i, name in enumerate(patients)], axis=1)
    with pytest.raises(ValueError, match="--sample-pattern") as error:
        read(write(frame.assign(**{"TCGA-ZZ-X003-11A-01R-A3B-07": 5})))
    data = read(sample_pattern=str(error.value).split("'")[-4])
    assert (data.sample_names, list(data.y)) == (patients, Y)


def test_a_name_that_holds_two_samples_is_refused():
    write_sheet([f"S{i}" for i in range(1, 25)])
    write(counts().set_axis([f"S{i}_S{25 - i}_L001" for i in range(1, 25)], axis=1))
    with pytest.raises(ValueError, match="holds the names 'S1', 'S24'"):
        read()
    assert list(read(sample_pattern="([^/_]+)_").y) == Y


def test_row_numbers_are_not_found_in_the_names_of_features():
    write_sheet(range(1, 25))
    with pytest.raises(ValueError, match=r"no sample .*'peak_\d+'.*'K01'.*'24'"):
        read(write(counts(names=[f"peak_{j}" for j in range(40)]).T))


def test_maxquant_asks_for_the_block_and_the_model_remembers_it():
    table, lfq = maxquant()
    with pytest.raises(ValueError, match=r"--sample-pattern.*'\^Intensity \(\.\+\)\$' or '\^LFQ intensity"):
        read(write(table))
    with pytest.raises(ValueError, match=r"fits both 'Peptides K01' and 'Intensity K01'"):
        read(sample_pattern=r"(K\d+)")
    with pytest.raises(ValueError, match=r"no sample .*'Intensity K.*before --sample-pattern"):
        read(sample_pattern="iBAQ (.+)")
    data = read(sample_pattern="LFQ intensity (.+)")
    assert_is_the_study(data, lfq)
    model = fit(data)
    assert predict(model, write(maxquant(1)[0])) == predict(model, write(lfq)) == TRUTH


def test_a_sheet_that_names_one_block_chooses_it():
    names = [f"LFQ intensity {name}" for name in SAMPLES]
    write_sheet(names)
    data = read(write(maxquant()[0]))
    assert (data.sample_names, data.n_unlabelled) == (names, 0)
    assert predict(fit(data, normalize="library")) == dict(zip(names, Y, strict=True))


def test_a_block_whose_words_end_another():
    frame = counts()
    blocks = [frame.add_suffix(" Intensity"), (2 * frame).add_suffix(" MaxLFQ Intensity")]
    data = read(write(pd.concat(blocks, axis=1)), sample_pattern="(.+) Intensity")
    assert_is_the_study(data)
    assert predict(fit(data)) == TRUTH


@pytest.mark.parametrize(
    "titles",
    [("{}", "Detection Pval"), ("{}", "{}.Pval"), ("{}", "{}_flag"), ("{}.AVG_Beta", "{}.Detection Pval")],
)
def test_p_values_are_not_samples(titles):
    data = read(write(with_p_values(counts(), *titles)))
    assert_is_the_study(data)
    model = fit(data)
    assert data.n_unlabelled == 0
    assert predict(model, write(with_p_values(counts(1), *titles))) == TRUTH
    assert predict(model, write(with_p_values(counts(1)[["K02"]], *titles))) == {"K02": "case"}
    assert not any(b"K01" in str(value).encode() for value in model.metadata_.values())


def test_samples_may_be_named_with_such_words():
    names = [f"{'peptide' if i % 2 else 'vehicle'}_{i // 2}" for i in range(24)]
    write_sheet(names)
    assert list(predict(fit(read(write(counts().set_axis(names, axis=1)))))) == names


def test_samples_that_await_a_label_stay_samples():
    frame = pd.concat([counts().add_prefix("train_"), counts(1).add_prefix("test_")], axis=1)
    write_sheet(list(frame.columns[:24]))
    assert list(predict(fit(read(write(frame)))).values()) == Y * 2


@pytest.mark.parametrize("with_sheet", [True, False])
def test_a_numeric_column_of_unknown_name_is_not_a_sample(with_sheet):
    frame = counts().assign(
        conservation=np.random.default_rng(0).random(40), padj=0.5, Mean=500, notes=np.nan
    )
    model = fit(read(write(frame if with_sheet else counts())))
    assert predict(model, write(frame)) == TRUTH


def test_a_pattern_chooses_among_rows():
    frame = pd.concat([counts().add_suffix("_tumour"), counts(1).add_suffix("_normal")], axis=1).T
    assert_is_the_study(read(write(frame), sample_pattern="(.+)_tumour"))


CLINICAL = (
    "#Sample ID\tKind of tumour\n#The code, as sent\tThe kind\n#STRING\tSTRING\n#1\t1\nSAMPLE_ID\tgroup\n"
)


@pytest.mark.parametrize(
    "head",
    [
        CLINICAL,
        "Exported today\n\n" + CLINICAL,
        "# the sample\tits class\nsample\tgroup\n",
        "#SampleID\tgroup\n",
        "#SampleID\tgroup\n#q2:types\tcategorical\n",
        "# a\tb\n#SampleID\tgroup\n",
        "#name\tgroup\n",
    ],
)
def test_comments_as_wide_as_the_table(head):
    Path("sheet.txt").write_text(head + "".join(f"{name}\t{kind}\n" for name, kind in TRUTH.items()))
    assert_is_the_study(ws.read(write(counts()), "sheet.txt", "group"))
