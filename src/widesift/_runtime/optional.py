"""Importing a library that not every user has."""

from importlib import import_module
from typing import Any


def import_optional(module: str, need: str, package: str, failure: type[Exception] = ValueError) -> Any:
    """Import `module`, or raise a `failure` that starts with `need` and says how to get `package`."""
    library = module.partition(".")[0]
    try:
        return import_module(module)
    except Exception as error:  # a library built for another NumPy raises ValueError or AttributeError
        if isinstance(error, ModuleNotFoundError) and error.name == library:
            raise failure(f"{need}; install it with: python -m pip install {package}") from None
        cause = " ".join(f"{type(error).__name__}: {error}".split())
        raise failure(
            f"{need}; {library} is installed but fails to import ({cause}); upgrade or reinstall it"
        ) from error
