"""Show users' names and counts in messages."""

from collections.abc import Iterable


def quote(text: object) -> str:
    """Show a user's text in a message: on one line, and short."""
    text = str(text)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def listing(items: Iterable[object], most: int = 5) -> str:
    """Show the first few of a user's names in a message."""
    items = list(items)
    shown = ", ".join(map(quote, items[:most]))
    return shown if len(items) <= most else f"{shown} and {len(items) - most:,} more"


def counted(count: int, noun: str) -> str:
    """Show a number with its noun: 1 class, 2 classes."""
    return f"{count:,} {noun}{'' if count == 1 else 'es' if noun.endswith('s') else 's'}"


def one_line(text: str) -> str:
    """Blank out the line breaks and terminal escapes that names from users' files may hold."""
    return "".join(c if c.isprintable() else " " for c in text)
