import numpy as np
import pytest

import widesift as ws
from problems import counts, mixed_frame, planted, real

pytestmark = pytest.mark.filterwarnings("ignore:.*only one or two samples")


@pytest.mark.parametrize(
    "name", ["srbct", "prostate", "tissue", "mixology_demo", "coffee_ftir", "gastric_nmr", "arrhythmia"]
)
def test_new_samples_of_the_same_assay_go_through(shared, name):
    X, y = real(shared, name)
    rows = (lambda i: X.iloc[i]) if hasattr(X, "iloc") else (lambda i: X[i])
    train, test = np.arange(0, len(y), 2), np.arange(1, len(y), 2)
    model = ws.SparseLDACV(normalize="auto").fit(rows(train), y[train])
    batches = [test, *(test[y[test] == label] for label in set(y[test])), *test[:15, None]]
    assert [model.check_scale(rows(batch)) for batch in batches] == [None] * len(batches)


def test_a_batch_effect_goes_through():
    (X, y), (new, _) = planted(), planted(seed=1)
    shift = np.random.default_rng(2).normal(size=X.shape[1])
    assert ws.SparseLDA().fit(X + 8, y).check_scale(1.1 * new + 8 + shift) is None


@pytest.mark.parametrize("normalize", ["none", "log", "library"])
@pytest.mark.parametrize("rows", [slice(None), slice(1)])
def test_logarithms_for_counts(normalize, rows):
    X, y = counts()
    with pytest.raises(ValueError, match="look like logarithms"):
        ws.SparseLDA(normalize=normalize).fit(X, y).check_scale(np.log1p(X[rows]))


def test_counts_for_logarithms():
    X, y = counts()
    with pytest.raises(ValueError, match="look like raw counts"):
        ws.SparseLDA().fit(np.log1p(X), y).check_scale(X)


@pytest.mark.parametrize("change", [np.exp2, lambda X: X - 8, lambda X: X / 100])
def test_other_scales(change):
    X, y = planted()
    with pytest.raises(ValueError, match="another scale"):
        ws.SparseLDA().fit(X + 8, y).check_scale(change(X + 8))


@pytest.mark.parametrize("factor", [1000, 0.001])
def test_one_feature_in_other_units(factor):
    frame, y = mixed_frame()
    frame["dose"] += 20
    model = ws.SparseLDA().fit(frame, y)
    with pytest.raises(ValueError, match=r"'dose'.*other units"):
        model.check_scale(frame.assign(dose=frame["dose"] * factor))


def test_library_needs_its_genes():
    X, y = counts()
    model = ws.SparseLDA(normalize="library").fit(X, y)
    model.check_coverage(np.arange(X.shape[1]) != X.mean(axis=0).argmin())
    with pytest.raises(ValueError, match="divides by library size"):
        model.check_coverage(model.get_support())
