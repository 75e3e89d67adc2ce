"""What both halves of `read` start from: a file, its sheet, and what the user said of them."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path

from widesift.io.formats import read_file
from widesift.io.formats.on_disk import OnDisk
from widesift.io.layout.identifiers import is_identifier_name
from widesift.io.layout.label_columns import name_key
from widesift.io.layout.orientation import orient
from widesift.io.layout.oriented_file import OrientedFile
from widesift.io.layout.samples import Roles
from widesift.io.layout.sheets import CLS_COLUMN, Sheet


@dataclass(frozen=True)
class Request:
    """The arguments of `read` that do not depend on what the data is for."""

    path: Path
    sheet: Sheet | None
    roles: Roles
    samples_in: str | None
    decimal: str | None
    layer: str | None
    worksheet: str | None
    distribute: bool
    one_pass: bool

    def open(
        self, coded: Iterable[str], trained: Collection[str] | None = None, not_samples: Collection[str] = ()
    ) -> tuple[OrientedFile, Roles]:
        """Read the file with its samples in rows, and settle which column is the target.

        Columns stay as typed if they have a role, or a name or pattern in `coded`. See `orient` for the rest.
        """
        sheet, roles, coded = self.sheet, self.roles, list(map(name_key, coded))
        named = [*roles.named.values(), *(c.column for c in roles.where), *roles.covariates]
        keys = {*coded, *map(name_key, named + (sheet.raw.names if sheet else []))}
        patterns = [key for key in coded if "*" in key and trained is None]

        def as_text(name: str) -> bool:
            key = name.casefold()
            return key in keys or is_identifier_name(name) or any(fnmatchcase(key, p) for p in patterns)

        options = {name: getattr(self, name) for name in ("decimal", "layer", "worksheet", "distribute")}
        content = read_file(self.path, as_text=as_text, find_labels=sheet is None, **options)
        file = orient(content, self.samples_in, sheet, roles, trained, not_samples)
        if self.one_pass and isinstance(file.values, OnDisk):
            file = replace(file, values=replace(file.values, one_pass=True))
        obvious = file.default_target if sheet is None else CLS_COLUMN if sheet.keys is None else None
        if roles.target == "" or (roles.target is None and trained is None and (sheet or obvious)):
            # The empty name makes the search for the column fail with a list of candidates.
            roles = replace(roles, target=obvious or "")
        return file, roles
