"""New samples are read as the model's training columns, or refused."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.io import mmwrite

import widesift as ws


def fit_on_all(frame, y):
    model = ws.SparseLDA(alpha=1e-4, penalty_weights=[1e6 if c == "unused" else 1 for c in frame]).fit(
        frame, y
    )
    assert list(frame.columns[model.get_support()]) == [c for c in frame if c != "unused"]
    return model


@pytest.fixture
def read(tmp_path):
    def read(content, names=("a", "unused", "code"), **options):
        rng = np.random.default_rng(0)
        codes = ["01", "1", "True", "x"]
        frame = pd.DataFrame(
            {n: rng.choice(codes, 40) if n == "code" else rng.normal(size=40) for n in names}
        )
        (tmp_path / "new.csv").write_text(content)
        model = fit_on_all(frame, ["A", "B"] * 20)
        return ws.read(tmp_path / "new.csv", model=model, skip_scale_check=True, **options)

    return read


def test_columns_match_by_name_and_keep_their_training_kind(read):
    data = read("extra,code,who,a\n1.5,01,p,1\n1.5,1,q,2\noops,1,r,3\n")
    assert list(data.X.columns) == ["a", "unused", "code"]
    assert list(data.X["a"]) == [1, 2, 3], "a feature that looks like a row counter is still a feature"
    assert list(data.X["code"]) == ["01", "1", "1"]
    assert data.sample_names == ["p", "q", "r"]


def test_features_in_rows_are_found_from_the_model(read):
    data = read("name,p,q\ncode,01,x\nother,5,6\na,0.5,2\n")
    assert (data.sample_names, list(data.X["a"]), list(data.X["code"])) == (["p", "q"], [0.5, 2], ["01", "x"])


def test_one_row_is_not_named_by_its_label_or_a_category(read):
    data = read("class,code,a\nA,TRUE,0.5\n")
    assert (data.sample_names, list(data.X["code"])) == (["1"], ["True"])


def test_labels_can_be_read_too(read):
    data = read("class,code,a\nA,x,0.5\n,x,1\nB,x,7\n", target="class")
    assert (list(data.y), list(data.X["a"]), data.n_unlabelled) == (["A", "B"], [0.5, 7], 1)


def test_a_panel_of_one_feature(read):
    np.testing.assert_array_equal(read("a\n0.5\n2\n", names=["a", "unused"]).X["a"], [0.5, 2])


def test_a_word_in_a_feature_that_was_not_selected_does_no_harm(read):
    assert list(read("a,unused,code\n1,low,x\n2,3,x\n").X["a"]) == [1, 2]


def test_booleans_fill_a_feature_that_was_trained_as_0_and_1(read):
    np.testing.assert_array_equal(read("a,code\nTRUE,x\nFalse,x\n,x\n").X["a"], [1, 0, np.nan])


def test_an_unseen_category_is_missing_and_noted(read):
    data = read("a,code\n1,y\n2,x\n")
    assert list(data.X["code"].isna()) == [True, False]
    assert "code=y" in data.notes[0]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("A,code\n1,x\n", "1 of the model's 2 features .missing: 'a'; the file has 'A'.*--impute-missing"),
        ("a,code\nlow,x\nlow,x\n1,x\n", "line 2, column 'a': 'low' is not a number"),
        ("a,code\n-inf,x\n", "infinite"),
        ("a,a,code\n1,2,x\n", "2 of the columns named 'a' and the training file had 1"),
        ("id,a,code\np,,\nq,,\n", "no usable value"),
    ],
)
def test_data_that_cannot_be_labelled_is_refused(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


def test_imputing_needs_some_of_the_features(read):
    assert read("a\n1\n", impute_missing=True).X["code"].isna().all()
    with pytest.raises(ValueError, match="0 of the model's 2"):
        read("b\n1\n", impute_missing=True)


def test_repeated_names_pair_in_order(read):
    assert read("g,g\n5,7\n", names=["g", "g#2"]).X["g#2"].iloc[0] == 7
    with pytest.raises(ValueError, match="cannot be paired"):
        read("g,g,g\n5,6,7\n", names=["g", "g#2"])


def counts(seed, n=60):
    """Counts of 300 genes at uneven depth, in which the first ten mark class B."""
    means = np.random.default_rng(0).lognormal(3, 1, 300)
    rng, y = np.random.default_rng(seed), np.resize(["A", "B"], n)
    rates = means * rng.uniform(0.5, 2, (n, 1)) * np.where((y == "B")[:, None] & (np.arange(300) < 10), 3, 1)
    frame = pd.DataFrame(rng.poisson(rates), index=[f"s{i}" for i in range(n)]).add_prefix("g")
    return frame, y


@pytest.fixture(scope="module")
def library_model():
    return ws.SparseLDACV(normalize="library").fit(*counts(1))


def write_10x(folder, frame, ids=None):
    mmwrite(folder / "matrix.mtx", sparse.coo_array(frame.to_numpy().T))
    (folder / "barcodes.tsv").write_text("".join(f"{name}\n" for name in frame.index))
    (folder / "genes.tsv").write_text(
        "".join(f"{a}\t{b}\n" for a, b in zip(ids or frame, frame, strict=True))
    )
    return folder


@pytest.mark.parametrize("form", ["rows", "columns", "sparse", "symbols", "one row"])
def test_an_ordinary_batch_gets_the_same_answer_in_every_form(library_model, tmp_path, form):
    new, y = counts(2, n=1 if form == "one row" else 12)
    saved = new.iloc[:, ::-1].assign(extra=10_000)
    if form in ("sparse", "symbols"):
        path = write_10x(tmp_path, saved, [f"ENSG{j}" for j in range(301)] if form == "symbols" else None)
    else:
        (saved.T if form == "columns" else saved).to_csv(path := tmp_path / "new.csv")
    data = ws.read(path, model=library_model)
    assert sparse.issparse(data.X) == (form in ("sparse", "symbols"))
    assert data.sample_names == list(new.index)
    probabilities = library_model.predict_proba(data.table)
    np.testing.assert_allclose(probabilities, library_model.predict_proba(new))
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    assert list(library_model.classes_[probabilities.argmax(axis=1)]) == list(y)


def test_imputing_is_the_same_for_sparse_and_dense_files(tmp_path):
    model = ws.SparseLDA(alpha=0.05).fit(*counts(1))
    new = counts(2, n=12)[0]
    lost = new.columns[model.get_support()][1]
    new.drop(columns=lost).to_csv(tmp_path / "new.csv")
    expected = model.predict_proba(new.assign(**{lost: counts(1)[0][lost].mean()}))
    for path in (tmp_path / "new.csv", write_10x(tmp_path, new.drop(columns=lost))):
        data = ws.read(path, model=model, impute_missing=True)
        np.testing.assert_allclose(model.predict_proba(data.table), expected)


def test_only_the_panel_is_refused_for_a_library_size_model(library_model, tmp_path):
    counts(2)[0].loc[:, library_model.get_support()].to_csv(tmp_path / "panel.csv")
    with pytest.raises(ValueError, match="divides by library size"):
        ws.read(tmp_path / "panel.csv", model=library_model, skip_scale_check=True)


@pytest.mark.parametrize("trained_on_logs", [True, False])
def test_counts_and_logs_are_not_taken_for_each_other(tmp_path, trained_on_logs):
    (train, y), new = counts(1), counts(2)[0]
    model = ws.SparseLDA().fit(np.log2(train + 1) if trained_on_logs else train, y)
    (new if trained_on_logs else np.log2(new + 1)).to_csv(tmp_path / "new.csv")
    cause = "look like raw counts" if trained_on_logs else "look like logarithms"
    with pytest.raises(ValueError, match=f"{cause}.*--skip-scale-check"):
        ws.read(tmp_path / "new.csv", model=model)
    assert len(ws.read(tmp_path / "new.csv", model=model, skip_scale_check=True).X) == 60


def test_a_bare_matrix_goes_by_position(library_model, tmp_path):
    new = counts(2, n=12)[0]
    np.save(tmp_path / "new.npy", new.to_numpy().T)
    data = ws.read(tmp_path / "new.npy", model=library_model)
    np.testing.assert_allclose(library_model.predict_proba(data.X), library_model.predict_proba(new))
    np.save(tmp_path / "new.npy", new.to_numpy()[:, 1:])
    with pytest.raises(ValueError, match="299 unnamed features and the model has 300"):
        ws.read(tmp_path / "new.npy", model=library_model)


def test_numeric_annotation_is_remembered_and_an_unlabelled_sample_is_not(tmp_path):
    frame, y = counts(1)
    table = frame.T.rename(columns={"s59": "unknown"})
    table.insert(0, "gc_pct", np.linspace(30, 60, 300))
    table.to_csv(tmp_path / "counts.csv")
    pd.Series(y, frame.index, name="kind")[1:-1].to_csv(tmp_path / "sheet.csv")
    data = ws.read(tmp_path / "counts.csv", tmp_path / "sheet.csv", "kind")
    model = ws.SparseLDA().fit(data.table, data.y)
    model.metadata_.update(data.metadata)
    new = ws.read(tmp_path / "counts.csv", model=model)
    assert (new.sample_names, new.left_out) == (list(table.columns[1:]), {"gc_pct": "annotation"})
