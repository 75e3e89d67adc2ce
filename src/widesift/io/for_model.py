"""Lay out new samples as a fitted model's features, and refuse those that it cannot honestly label."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from widesift._types import Array, Floats, Index
from widesift.io.formats.on_disk import OnDisk
from widesift.io.layout.alleles import align_alleles
from widesift.io.layout.covariates import Covariates, append_covariates
from widesift.io.layout.oriented_file import OrientedFile
from widesift.io.layout.samples import SampleRows
from widesift.io.limits import check_size
from widesift.io.raw_table import RawTable, listing, number_texts, quote, stem, unique_names
from widesift.io.text.cells import MISSING, tidy
from widesift.io.text.columns import Coded, build_frame, refuse_infinity, to_categories, to_numbers
from widesift.matrix import Table, as_table
from widesift.matrix.table import COUNTED_ALLELE, OTHER_ALLELE

# The key of `metadata_` for the training file's repeated names, which include any that were dropped.
REPEATED = "repeated_names"
# A model fitted in Python holds a boolean column as 0 and 1.
_BOOLEANS = {"true": 1.0, "false": 0.0, "": np.nan, "na": np.nan}


@dataclass(frozen=True)
class Pairing:
    """For each of the model's features `names`, its column in the source, or -1."""

    names: list[str]
    columns: Index
    notes: list[str]


def trained_names(model: Any) -> list[str]:
    """Return the names of a model's features. Unnamed ones are x0, x1 and so on, as in a bare matrix."""
    model.get_support()  # an unfitted model says so here
    names = getattr(model, "feature_names_in_", None)
    return [f"x{j}" for j in range(model.n_features_in_)] if names is None else list(names)


def pair_features(source: OrientedFile, model: Any, n_covariates: int, *, impute: bool) -> Pairing:
    """Match by name, or by the annotation column that holds the most of the model's names.

    The model's last `n_covariates` columns come from elsewhere, and stay unpaired.
    """
    file, names, notes = source.grid.source, trained_names(model), []
    wanted, unpaired = [tidy(name) for name in names[: len(names) - n_covariates]], [-1] * n_covariates
    known = set(wanted)
    if not source.has_feature_names:
        if len(source.feature_names) != len(wanted):
            raise ValueError(
                f"{file} has {len(source.feature_names):,} unnamed features and the model has "
                f"{len(wanted):,}; give the training features in order, or use a format that names them"
            )
        note = f"{file} does not name its features, so they are taken to be in the training order."
        return Pairing(names, np.array([*range(len(wanted)), *unpaired]), [note])
    theirs, most = source.feature_names, len(known.intersection(source.feature_names))
    for column, cells in source.features.items() if most < len(known) else ():
        if (count := len(known.intersection(cells))) > most:
            theirs, most = unique_names([str(cell) for cell in cells]), count
            notes = [f"Features are matched by the column {quote(column)} of {file}."]
    if not most and not hasattr(model, "feature_names_in_"):
        raise ValueError("the model has no feature names to match; fit it on a DataFrame, or on `data.table`")
    position = {name: j for j, name in enumerate(theirs)}
    columns = np.array([position.get(name, -1) for name in wanted] + unpaired, dtype=np.intp)

    needed = [wanted[i] for i in model.get_support(indices=True) if i < len(wanted)]
    if missing := [name for name in needed if name not in position]:
        can_impute = len(missing) < len(needed)
        if not (impute and can_impute):
            others = [name for name in theirs if name not in known]
            raise ValueError(
                f"{file} has {len(needed) - len(missing):,} of the model's {len(needed):,} features "
                f"(missing: {listing(missing, 3)}; the file has {listing(others or theirs, 3)}); "
                "add them, or name them as in the training file"
                + ", or fill them with training means by --impute-missing"
                * can_impute
            )
        notes.append(
            f"Filled {len(missing):,} of the model's {len(needed):,} features with training means, so expect "
            f"more errors than estimated: {listing(missing)}."
        )
    before = Counter(map(stem, known.union(model.metadata_.get(REPEATED, ()))))
    now = Counter(map(stem, theirs))
    for name in (stem(name) for name in needed if name in position):
        if before[name] != now[name] and (name in position or name in known):
            raise ValueError(
                f"{file} has {now[name]} of the columns named {quote(name)} and the training file had "
                f"{before[name]}, so they cannot be paired; give the same ones in the same order"
            )
    return Pairing(names, columns, notes)


def model_features(
    source: OrientedFile,
    samples: SampleRows,
    model: Any,
    pairing: Pairing,
    covariates: Covariates,
    *,
    check_scale: bool,
) -> tuple[Any, list[str]]:
    """Return X with all the model's columns, of which those that it reads are filled, and notes."""
    file, names, rows = source.grid.source, pairing.names, samples.rows
    selected, present = model.get_support(indices=True), pairing.columns >= 0
    inputs = np.union1d(model.inputs_, selected).astype(np.intp)
    inputs = inputs[present[inputs]]
    columns, notes = pairing.columns[inputs], pairing.notes + covariates.notes
    first_covariate = len(names) - covariates.values.shape[1]
    is_backed, gathered = isinstance(source.values, OnDisk), None
    if is_backed:
        gathered, inputs = _gather(source, rows, model, inputs, pairing)
    if source.is_sparse and not model.levels_:
        imputed = selected[~present[selected] & (selected < first_covariate)]
        X = _spread(
            gathered if is_backed else source.values[:, columns][rows], inputs, imputed, first_covariate
        )
        X = append_covariates(X, (), covariates) if covariates.levels else X
    else:
        if gathered is None:
            block, usable = _numbers(source, rows, model, inputs, columns)
            present[inputs[~usable]] = False
        else:
            block = gathered.toarray() if source.is_sparse else gathered
        dtype = np.result_type(block.dtype, np.float64 if covariates.levels else np.float32)
        # For a file on disk, only the columns that the model reads are held. The rest share one of NaN.
        held = np.arange(len(names))
        if on_disk := is_backed or source.is_packed:
            held = np.union1d(np.union1d(inputs, selected), held[first_covariate:])
        width = len(held) + on_disk
        check_size(file, len(rows), len(names), len(rows) * width * dtype.itemsize)
        numbers, place = np.full((len(rows), width), np.nan, dtype, "F"), np.full(len(names), len(held))
        place[held] = np.arange(len(held))
        numbers[:, place[inputs]], numbers[:, place[first_covariate:]] = block, covariates.values
        notes += _align(source, model, pairing, numbers, place, inputs, strict=check_scale)
        coded, unseen = _categories(source, rows, model, pairing, numbers, place)
        for i, column in coded.items():
            numbers[:, place[i]] = np.where(column.codes < 0, np.nan, column.codes)
        if on_disk:
            levels = {i: column.levels for i, column in coded.items()}
            X = replace(as_table(numbers).take(place), names=np.array(names, dtype=object), levels=levels)
        else:
            X = build_frame(numbers, coded, names, samples.names)
        if unseen:
            notes.append(f"Categories not seen in training count as missing: {listing(unseen)}.")
        if len(selected) and (empty := np.isnan(numbers[:, place[selected]]).all(axis=1)).any():
            problem = "no usable value for any feature of the model"
            if empty.all():
                raise ValueError(" ".join([f"{file} has {problem}; fill in those columns.", *notes]))
            blank = listing(samples.names[i] for i in np.flatnonzero(empty))
            notes.append(f"Samples with {problem}, whose labels mean nothing: {blank}.")
    present[first_covariate:] = True
    try:
        model.check_coverage(present)
    except ValueError as error:
        raise ValueError(f"{file}: {error}") from None
    if check_scale:
        table = as_table(X, getattr(model, "feature_names_in_", None))
        try:
            model.check_scale(table, present)
        except ValueError as error:
            raise ValueError(f"{file}: {error}. --skip-scale-check labels the samples regardless") from None
    return X, notes


def _gather(
    source: OrientedFile, rows: Index, model: Any, inputs: Index, pairing: Pairing
) -> tuple[Any, Index]:
    """Read a file on disk once. Return the columns to hold, and the model's features that they stand for.

    Features that only add to the library size are not held: the first of them carries the sum of all.
    """
    only_summed = np.setdiff1d(inputs, np.union1d(model.get_support(indices=True), model.reference_.features))
    held, summed = np.setdiff1d(inputs, only_summed), np.zeros(source.values.shape[1], dtype=bool)
    summed[pairing.columns[only_summed]] = True
    if not source.is_sparse:
        check_size(source.grid.source, len(rows), len(pairing.names), 8 * len(rows) * len(held))
    block, totals = source.values.gather(rows, pairing.columns[held], summed)
    if len(infinite := np.flatnonzero(~np.isfinite(totals))):
        raise ValueError(
            f"{source.grid.source}, {source.grid.place(rows[infinite[0]])}: a value is infinite; "
            "correct it, or make it NaN to mark it as missing"
        )
    if not len(only_summed):
        return block, held
    held, rest = np.append(held, only_summed[0]), totals[:, None]
    block = (
        sparse.hstack([block, sparse.csr_array(rest)], "csr")
        if source.is_sparse
        else np.hstack([block, rest])
    )
    return block[:, held.argsort()], np.sort(held)


def _spread(block: Any, places: Index, imputed: Index, width: int) -> Any:
    """Put sparse columns at `places` of a wider matrix, with stored NaN in the columns to impute."""
    block = sparse.csc_array(block)
    if len(imputed):
        blank = sparse.csc_array(np.full((block.shape[0], len(imputed)), np.nan, dtype=np.float32))
        places = np.concatenate([places, imputed])
        block, places = sparse.hstack([block, blank], format="csc")[:, places.argsort()], np.sort(places)
    pointers = block.indptr[places.searchsorted(np.arange(width + 1))]
    return sparse.csc_array((block.data, block.indices, pointers), shape=(block.shape[0], width))


def _numbers(
    source: OrientedFile, rows: Index, model: Any, inputs: Index, columns: Index
) -> tuple[Array, Array]:
    """Return the source's `columns` as numbers, and a mask of those that could be read."""
    grid, usable = source.grid, np.ones(len(inputs), dtype=bool)
    if sparse.issparse(source.values):
        return source.values[:, columns][rows].toarray(), usable
    if isinstance(source.values, Table):
        check_size(grid.source, len(rows), len(columns), 8 * len(rows) * len(columns))
        return source.values[rows, columns].matrix.values(), usable
    if source.values is not None:
        return source.values[np.ix_(rows, columns)], usable
    block, selected, levels = grid.numbers[np.ix_(rows, columns)], model.get_support(), model.levels_
    for k, (i, j) in enumerate(zip(inputs.tolist(), columns.tolist(), strict=True)):
        if j in grid.texts and i not in levels:
            try:
                block[:, k] = _parse(grid, j, rows.tolist())
            except ValueError:
                if selected[i]:
                    raise
                usable[k] = False  # the checks can do without it, or else `check_coverage` says so
    refuse_infinity(grid, block, rows.tolist(), columns.tolist())
    return block, usable


def _parse(grid: RawTable, column: int, rows: Sequence[int]) -> Floats:
    cells = [cell.strip().lower() for cell in grid.texts[column][rows]]
    if _BOOLEANS.keys() >= set(cells):
        return np.array([_BOOLEANS[cell] for cell in cells])
    return to_numbers(
        grid, column, rows, "the model was trained on numbers there, so correct or empty the cell"
    )


def _categories(
    source: OrientedFile, rows: Index, model: Any, pairing: Pairing, numbers: Array, place: Index
) -> tuple[dict[int, Coded], list[str]]:
    """Code the selected categorical features by their training levels, and name the levels that are new."""
    coded, unseen, levels = {}, [], model.levels_
    for i in (i for i in model.get_support(indices=True).tolist() if i in levels):
        j = int(pairing.columns[i])
        is_text = source.values is None and j in source.grid.texts
        cells = source.grid.texts[j][rows] if is_text else number_texts(numbers[:, place[i]])
        coded[i] = to_categories(cells, levels[i])
        if new := sorted(set(map(tidy, cells[coded[i].codes < 0])) - MISSING):
            unseen.append(f"{pairing.names[i]}={new[0]}")
    return coded, unseen


def _align(
    source: OrientedFile,
    model: Any,
    pairing: Pairing,
    numbers: Array,
    place: Index,
    inputs: Index,
    *,
    strict: bool,
) -> list[str]:
    """Make genotypes count the allele that they counted in training."""
    if COUNTED_ALLELE not in source.features:
        note = f"{source.grid.source} names no alleles, so it is taken to count the same ones as in training."
        return [note] if COUNTED_ALLELE in model.metadata_ else []
    if COUNTED_ALLELE not in model.metadata_:
        # Training means cannot stand in: a swap hardly moves a frequency near one half.
        if strict:
            raise ValueError(
                f"the model records no alleles, so {source.grid.source} may count the opposite ones; "
                "fit it on the `table` of a PLINK or VCF file, or pass "
                "--skip-scale-check if both count the same alleles"
            )
        return ["The model records no alleles, so the file is taken to count the same ones as in training."]
    if model.normalize_ != "none":
        raise ValueError(
            "alleles cannot be aligned for a normalised model; fit genotypes with normalize='none'"
        )
    fitted = model.model_
    dosage = np.zeros(len(place))
    worth = [float(level or 1) for level in fitted.coding.level_names()]
    np.add.at(dosage, fitted.coding.features, fitted.mean * worth)
    sites = np.intersect1d(fitted.coding.features, inputs)
    counted, other = (np.asarray(model.metadata_[key])[sites] for key in (COUNTED_ALLELE, OTHER_ALLELE))
    first, second = (source.features[key][pairing.columns[sites]] for key in (COUNTED_ALLELE, OTHER_ALLELE))
    names, frequency = [pairing.names[i] for i in sites], dosage[sites] / 2
    numbers[:, place[sites]], notes = align_alleles(
        names, counted, other, frequency, first, second, numbers[:, place[sites]]
    )
    return notes
