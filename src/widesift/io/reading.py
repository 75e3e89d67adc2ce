"""From a file to a data set: read it, put its samples in rows, then give each column its role."""

from collections.abc import Iterable
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import numpy as np

from widesift._runtime.memory import memory_limit, parse_size
from widesift.io.dataset import Dataset
from widesift.io.for_model import REPEATED, model_features, pair_features, trained_names
from widesift.io.for_training import FeatureOptions, training_features
from widesift.io.formats import has_layers
from widesift.io.formats.on_disk import OnDisk
from widesift.io.layout.covariates import (
    COVARIATES,
    append_covariates,
    covariate_names,
    learn_covariates,
    read_covariates,
)
from widesift.io.layout.identifiers import is_identifier_name
from widesift.io.layout.label_columns import name_key
from widesift.io.layout.orientation import leading_annotation, orient
from widesift.io.layout.oriented_file import OrientedFile, PathLike, load
from widesift.io.layout.samples import Condition, Roles, choose_samples
from widesift.io.layout.sheets import CLS_COLUMN, read_sheet
from widesift.io.layout.symbols import find_symbols
from widesift.io.raw_table import REPEAT_MARK, quote, stem
from widesift.matrix import Table
from widesift.matrix.table import COUNTED_ALLELE, OTHER_ALLELE, SAMPLE_NAMES

# The key of `metadata_` for the training file's numeric columns that are annotation and not samples.
_NOT_SAMPLES = "annotation_columns"


def read(
    path: PathLike,
    labels: PathLike | None = None,
    target: str | None = None,
    *,
    model: Any = None,
    groups: str | None = None,
    group_pattern: str | None = None,
    covariates: str | Iterable[str] = (),
    where: str | Iterable[str] = (),
    id_column: str | None = None,
    samples_in: str | None = None,
    keep: str | Iterable[str] = (),
    drop: str | Iterable[str] = (),
    only: PathLike | Iterable[str] | None = None,
    categorical: str | Iterable[str] = (),
    annotation: PathLike | None = None,
    decimal: str | None = None,
    layer: str | None = None,
    worksheet: str | None = None,
    labels_worksheet: str | None = None,
    annotation_worksheet: str | None = None,
    impute_missing: bool = False,
    skip_scale_check: bool = False,
    memory: int | str | None = None,
    distribute: bool = False,
    one_pass: bool = False,
) -> Dataset:
    """Read a table in either orientation, or a matrix format such as h5ad, Zarr, 10x, GEO, PLINK or VCF.

    Parameters
    ----------
    path : the file, a 10x folder, a Zarr store or a PLINK prefix.
    labels : a sample sheet, joined to the data by identifier, or a CLS file.
    target : the column of class labels, in the sheet or the file. Samples with no label are left out.
    model : a fitted model. The features are then matched to its own by name, and checked.
    groups : the column that marks related samples, such as repeats from one patient.
    group_pattern : a regular expression that captures the group within each value of `groups`.
    covariates : columns of the sheet or the file, such as age or batch, to add after the features.
    where : conditions that a sample must meet, such as "type!=QC", "site=A,B" or "age>=18".
    id_column : the file's column of sample names. By default it is found.
    samples_in : "rows" or "columns". By default the sheet, the target or the model shows which.
    keep : columns to use as features although they look like identifiers or restate the label.
    drop : features to leave out, by name, symbol or a pattern such as "MT-*".
    only : the only features to use: their names or symbols, or a file with one on each line.
    categorical : features to read as categories although they hold numbers; patterns work too.
    annotation : a table of the features, from which their symbols are taken.
    decimal : "." or ",", for a file that does not show its decimal mark.
    layer : the matrix of AnnData: "X", "raw" or a layer's name. With `model`, the one it was fitted on.
    worksheet, labels_worksheet, annotation_worksheet : the worksheet to read, where that file is a workbook.
    impute_missing : with `model`, fill selected features that the file lacks with their training means.
    skip_scale_check : with `model`, accept values on another scale, or alleles that it cannot check.
    memory : bytes, or text such as "2GB". A .npy, h5ad or Zarr matrix that would need more stays on disk.
        By default it is half of what is free.
    distribute : leave a .npy, PLINK, h5ad or Zarr matrix to the workers of the active Dask client.
    one_pass : the data is for one `FeatureScreen`, so a large matrix that is stored by columns is not copied.

    Raises
    ------
    ValueError
        If the file is malformed or ambiguous, or the model cannot label it. The message names the way out.
    """
    keep, drop, categorical, where, covariates = (
        [x] if isinstance(x, str) else list(x) for x in (keep, drop, categorical, where, covariates)
    )
    if decimal not in (None, ".", ","):
        raise ValueError(f"the decimal mark must be '.' or ',', not {decimal!r}")
    if group_pattern is not None and groups is None:
        raise ValueError("--group-pattern needs --groups, the column to apply it to")
    if model is not None and (keep or drop or categorical or only is not None or annotation is not None):
        raise ValueError("a model fixes the features; leave out keep, drop, only, categorical and annotation")
    if model is not None and covariates:
        raise ValueError("a model knows its covariates; leave them out")
    levels = {} if model is None else getattr(model, "metadata_", {}).get(COVARIATES, {})
    n_bytes = None if memory is None else parse_size(memory)
    conditions = [Condition.parse(text) for text in where]
    roles = Roles(target, groups, group_pattern, id_column, conditions, [*covariates, *levels])
    sheet = None if labels is None else read_sheet(labels, labels_worksheet)

    typed = [*roles.named.values(), *(c.column for c in roles.where), *categorical, *roles.covariates]
    typed += sheet.grid.names if sheet else []
    trained = None if model is None else trained_names(model)
    if trained is not None:
        typed += [trained[i] for i in model.levels_]
        if layer is None and "layer" in model.metadata_ and has_layers(Path(path)):
            layer = model.metadata_["layer"]
    keys, patterns = set(map(name_key, typed)), [name_key(name) for name in categorical if "*" in name]

    def as_text(name: str) -> bool:
        key = name.casefold()
        return key in keys or is_identifier_name(name) or any(fnmatchcase(key, p) for p in patterns)

    with memory_limit(n_bytes):
        content = load(
            path,
            as_text,
            decimal=decimal,
            layer=layer,
            worksheet=worksheet,
            find_labels=sheet is None,
            distribute=distribute,
        )
    not_samples = () if model is None else model.metadata_.get(_NOT_SAMPLES, ())
    measured = trained and trained[: len(trained) - len(covariate_names(levels))]
    source = orient(content, samples_in, sheet, roles, measured, not_samples)
    if one_pass and isinstance(source.values, OnDisk):
        source = replace(source, values=replace(source.values, one_pass=True))
    if not target:
        obvious = source.default_target if sheet is None else CLS_COLUMN if sheet.keys is None else None
        # The empty name makes the search for the column fail with a list of candidates.
        if target == "" or (model is None and (sheet or obvious)):
            roles = replace(roles, target=obvious or "")

    if model is None:
        symbols, symbol_notes = find_symbols(source, annotation, annotation_worksheet)
        adjusted = set(map(name_key, covariates))
        if roles.target and name_key(roles.target) in adjusted:
            raise ValueError(f"{quote(roles.target)} is the label, so it cannot also be a covariate")
        coded_features = [name for name in categorical if name_key(name) not in adjusted]
        wanted = FeatureOptions.find(source.feature_names, symbols, coded_features, keep, drop, only)
        samples = choose_samples(source, sheet, roles, wanted.kept | wanted.dropped)
        with memory_limit(n_bytes):
            X, features, left_out, notes = training_features(source, samples, wanted)
        names, notes = source.feature_names, symbol_notes + notes
        names = names if len(features) == len(names) else [names[j] for j in features]
        symbols = symbols and [symbols[j] for j in features]
        metadata = _metadata(source, features) | {SAMPLE_NAMES: samples.names * samples.are_named}
        if covariates:
            extra = learn_covariates(samples.grids, samples.rows, covariates, categorical)
            X, levels, notes = append_covariates(X, names, extra), extra.levels, notes + extra.notes
            names, metadata[COVARIATES] = names + covariate_names(levels), levels
            symbols = symbols and symbols + [""] * (len(names) - len(symbols))
        metadata |= {} if layer is None else {"layer": layer}
        if samples.n_unlabelled and len(samples.rows):
            metadata[_NOT_SAMPLES] = leading_annotation(source, samples.rows)
    else:
        pairing = pair_features(source, model, len(covariate_names(levels)), impute=impute_missing)
        classes = {"", *map(str, model.classes_)}
        exempt = {j for j, cells in source.grid.texts.items() if set(cells) <= classes}
        samples = choose_samples(source, sheet, roles, exempt.union(pairing.columns.tolist()))
        extra = read_covariates(samples.grids, samples.rows, levels)
        X, notes = model_features(source, samples, model, pairing, extra, check_scale=not skip_scale_check)
        names, symbols, left_out, metadata = pairing.names, None, {}, {}
    coded = samples.labels
    return Dataset(
        X=replace(X, metadata=metadata) if isinstance(X, Table) else X,
        y=None if coded is None else np.array(coded.levels, dtype=object)[coded.codes],
        feature_names=names,
        sample_names=samples.names,
        has_identifiers=samples.are_named,
        covariates=covariate_names(levels),
        groups=samples.groups,
        annotations=samples.annotations,
        symbols=symbols,
        notes=(*source.grid.notes, *(sheet.grid.notes if sheet else ()), *samples.notes, *notes),
        left_out={**source.left_out, **left_out},
        n_unlabelled=samples.n_unlabelled,
        metadata=metadata,
    )


def _metadata(source: OrientedFile, features: list[int]) -> dict[str, Any]:
    """Return what matching needs to know of the training features besides their names."""
    kept = slice(None) if len(features) == len(source.feature_names) else np.array(features)
    metadata: dict[str, Any] = {
        key: np.asarray(source.features[key], dtype=object)[kept].tolist()
        for key in (COUNTED_ALLELE, OTHER_ALLELE)
        if key in source.features and source.values is not None
    }
    repeats = {name for name in source.feature_names if REPEAT_MARK in name and name != stem(name)}
    firsts = {stem(name) for name in repeats}.intersection(source.feature_names if repeats else ())
    return metadata | {REPEATED: sorted(repeats | firsts)}
