"""Decide which axis of a file holds the samples, and turn the file if it is the columns."""

import re
from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd

from widesift._messages import listing
from widesift._types import Floats, Index, Mask
from widesift.io.formats.matrix_file import MatrixFile
from widesift.io.layout.identifiers import is_counter
from widesift.io.layout.label_columns import name_key
from widesift.io.layout.oriented_file import OrientedFile, from_matrix
from widesift.io.layout.samples import Roles
from widesift.io.layout.sheets import Sheet, best_match, examples, namings, no_match
from widesift.io.raw_table import RawTable, Texts, as_run, name_features, number_texts, stem
from widesift.io.text.cells import parse_number, tidy
from widesift.io.text.columns import holds_numbers

# Columns that describe features, under the names that counting and annotation tools give them.
_ANNOTATION = re.compile(
    r"(?:(?:gene|transcript|tx|feature|probe|entrez|ensembl|hgnc|mgi|effective|exon)[ _.-]?)*"
    r"(?:id|symbol|name|length|len|width|description|(?:bio)?type|chr|chrom|chromosome|seqnames|start|end"
    r"|stop|strand|pos|position|ref|alt|alleles|gc(?:[ _.-]?content)?|m/?z|rt|retention[ _.-]?time)"
    r"|entrez(?:gene)?",
    re.IGNORECASE,
)
# Annotation that cannot name a feature, even where it comes first.
_MEASURE = re.compile(r"(?:length|len|width|start|end|stop|chr|chrom|chromosome)$", re.IGNORECASE)
_DIGIT = re.compile(r"\d")
# Enough cells of a column to show whether it holds numbers.
_GLANCE = 500


def orient(
    content: RawTable | MatrixFile,
    samples_in: str | None,
    sheet: Sheet | None,
    roles: Roles,
    trained: Collection[str] | None,
    not_samples: Collection[str],
) -> OrientedFile:
    """Put the samples in rows.

    `trained` are the features of the model that the file is read for, and `not_samples` the columns that
    stood beside the samples in its training file.
    """
    if samples_in not in (None, "rows", "columns"):
        raise ValueError(f"samples_in must be 'rows' or 'columns', not {samples_in!r}")
    if isinstance(content, MatrixFile):
        return from_matrix(_orient_matrix(content, samples_in, sheet, trained))
    if samples_in is not None:
        in_columns = samples_in == "columns"
    elif roles.id_column is not None:
        in_columns = False
    elif trained is not None:
        in_columns = _features_in_rows(content, set(trained))
    elif sheet is not None:
        in_columns = _sheet_names_columns(content, sheet)
    else:
        in_columns = roles.target is not None and _has_label_row(content, name_key(roles.target))
    if not in_columns:
        return OrientedFile(_words_into_columns(content), content.names)
    listed = {name for key in (sheet.keys or {}).values() for name in key} if sheet else set()
    return _turn(content, listed, not_samples)


def leading_annotation(file: OrientedFile, labelled: Index) -> list[str]:
    """Return the unlabelled columns of a turned table that precede its samples and are named unlike them.

    Any other unlabelled column may be a sample that awaits prediction.
    """
    names = file.raw.samples
    if file.kind != "table" or names is None or not all(_DIGIT.search(names[i]) for i in labelled):
        return []
    return [name for name in names[: labelled[0]] if not _DIGIT.search(name)]


def _words_into_columns(raw: RawTable) -> RawTable:
    """Make text of the columns that a row of words crosses, so that their role decides what a word means."""
    texts = dict(raw.texts)
    for j in range(len(raw.names)) if raw.word_rows else ():
        if j not in texts:
            spelt = [text.replace(".", raw.decimal or ".") for text in raw.cells(j)]
            texts[j], raw.numbers[:, j] = np.array(spelt, dtype=object), np.nan
            for i, cells in raw.word_rows.items():
                texts[j][i] = cells[j]
    return replace(raw, texts=dict(sorted(texts.items())), word_rows={})


def _orient_matrix(
    matrix: MatrixFile, samples_in: str | None, sheet: Sheet | None, trained: Collection[str] | None
) -> MatrixFile:
    if matrix.oriented:
        return matrix
    n, p = matrix.values.shape
    if samples_in is not None:
        in_columns = samples_in == "columns"
    elif trained is not None:
        in_columns = n == len(trained) != p
    else:
        in_columns = sheet is not None and p == len(sheet.raw.lines) != n
    if not in_columns:
        return matrix
    return replace(
        matrix,
        values=matrix.values.T,
        sample_names=matrix.feature_names,
        feature_names=matrix.sample_names,
        samples=matrix.features,
        features=matrix.samples,
    )


def _features_in_rows(raw: RawTable, trained: set[str]) -> bool:
    across = len(trained.intersection(raw.names))
    down = max((len(trained.intersection(map(str.strip, cells))) for cells in raw.texts.values()), default=0)
    if across or down:
        return down > across
    # Nothing matches, so the choice only decides which names the refusal shows.
    return len(raw.lines) > len(raw.names) and 2 * len(raw.lines) > len(trained) > 2 * len(raw.names)


def _sheet_names_columns(raw: RawTable, sheet: Sheet) -> bool:
    if sheet.keys is None:
        return len(raw.lines) != len(sheet.raw.lines)
    candidates = namings(raw, sheet.raw.names)
    across = best_match(sheet, {"": raw.names})
    keys = {name for key in sheet.keys.values() for name in key}
    if across and across.score[0] and across.score[-1] and all(map(keys.isdisjoint, candidates.values())):
        return True  # spares a search for near misses among all the features
    down = best_match(sheet, candidates)
    if down and across:
        if down.score == across.score:
            raise ValueError(
                f"the identifiers in {sheet.raw.source} match both the rows and the columns of "
                f"{raw.source}; say which are the samples with --samples-in"
            )
        return across.score > down.score
    if not down and not across:
        names = f"{listing(raw.names, 3)} across and {examples(candidates)} down"
        raise no_match(sheet, raw.source, names)
    return across is not None


def _has_label_row(raw: RawTable, target: str) -> bool:
    if any(name.casefold() == target for name in raw.names):
        return False
    if target and any(name_key(cell) == target for cell in raw.cells(0)):
        return True
    # A wrong or absent target: words across a table of numbers show where the candidates are.
    last = raw.texts.get(len(raw.names) - 1)
    return bool(raw.word_rows) or (
        last is not None
        and 2 * len(raw.texts) > len(raw.names)
        and holds_numbers(last[:_GLANCE], raw.decimal)
        and bool(_parse(last, raw.decimal)[1].any())
    )


def _parse(cells: Texts, decimal: str | None) -> tuple[Floats, Mask]:
    """Return the numbers in a text column, and a mask of the cells that are something else."""
    numbers = np.full(len(cells), np.nan)
    if decimal != ",":
        numbers[:] = pd.to_numeric(cells, errors="coerce")
    rest = np.flatnonzero(np.isnan(numbers))
    codes, distinct = pd.factorize(cells[rest])
    values = [parse_number(text, decimal) for text in distinct]
    numbers[rest] = np.array(values, dtype=np.float64)[codes]
    words = np.zeros(len(cells), dtype=bool)
    words[rest] = np.array([value is None for value in values], dtype=bool)[codes]
    return numbers, words


def _annotation_columns(raw: RawTable, listed: set[str], not_samples: Collection[str]) -> list[int]:
    """Return the columns that are not samples, the one that names the features first."""
    wordy = {j for j, cells in raw.texts.items() if not holds_numbers(cells[:_GLANCE], raw.decimal)}
    if len(raw.names) - 1 in wordy and 4 * len(wordy) > 3 * len(raw.names):
        wordy = set()  # the values themselves are words, as genotypes can be
    found = [
        j
        for j, name in enumerate(raw.names)
        if name not in listed and (j == 0 or j in wordy or name in not_samples or _ANNOTATION.fullmatch(name))
    ]
    if (j := next((j for j in found if j in wordy), None)) is not None and found[0] not in wordy:
        first = raw.cells(found[0]).tolist()
        if is_counter(first) or not any(first) or _MEASURE.search(raw.names[found[0]]):
            return [j, *(k for k in found if k != j)]
    return found


def _turn(raw: RawTable, listed: set[str], not_samples: Collection[str]) -> OrientedFile:
    """Turn a table with features in rows. The columns in `listed` are known to be samples."""
    beside = _annotation_columns(raw, listed, not_samples)
    columns = sorted(set(range(len(raw.names))).difference(beside))
    if not columns:
        raise ValueError(f"{raw.source} has no columns of samples; its columns are {listing(raw.names)}")
    if repeated := [stem(name) for name in raw.names if name != stem(name) and stem(name) in listed]:
        raise ValueError(f"{raw.source} has several columns named {listing(repeated)}; rename or delete one")
    numbers = raw.numbers[:, as_run(columns)].T
    has_words = np.zeros(len(raw.lines), dtype=bool)
    has_words[list(raw.word_rows)] = True
    typed = [(i, raw.texts[j]) for i, j in enumerate(columns) if j in raw.texts]
    for i, cells in typed:
        numbers[i], words = _parse(cells, raw.decimal)
        has_words |= words
    rows = np.flatnonzero(has_words)
    block = np.empty((len(columns), len(rows)), dtype=object, order="F")
    for i, j in enumerate(columns if len(rows) else []):
        block[i] = raw.texts[j][rows] if j in raw.texts else number_texts(numbers[i, rows])
    for row, cells in raw.word_rows.items():
        block[:, rows.searchsorted(row)] = cells[columns]
    numbers[:, rows] = np.nan

    names, notes = name_features(map(tidy, raw.cells(beside[0])) if beside else [""] * len(raw.lines))
    features = {raw.names[j]: np.array(list(map(tidy, raw.cells(j))), dtype=object) for j in beside[1:]}
    if features:
        notes += (f"Columns left out as annotation of the features: {listing(features, 10)}.",)
    turned = replace(
        raw,
        names=names,
        numbers=numbers,
        texts={row: block[:, k] for k, row in enumerate(rows.tolist())},
        lines=[0] * len(columns),
        has_row_names=False,
        notes=(*raw.notes, *notes),
        samples=[raw.names[j] for j in columns],
        word_rows={},
    )
    return OrientedFile(turned, names, features=features)
