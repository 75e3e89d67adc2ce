"""The page under construction, and the arithmetic that its sections share."""

import textwrap
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike


class Page:
    """Blocks of Markdown, and the figures that they show."""

    def __init__(self) -> None:
        self.blocks: list[str] = []
        self.figures: dict[str, Figure] = {}

    def say(self, *paragraphs: str) -> None:
        """Add paragraphs or headings."""
        self.blocks += [textwrap.fill(text, 120, break_on_hyphens=False) for text in paragraphs]

    def table(self, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        """Add a table."""
        lines = [header, ["---"] * len(header), *rows]
        self.blocks.append("\n".join(f"| {' | '.join(map(str, line))} |" for line in lines))

    def figure(self, name: str, description: str, panels: int, *, sharey: bool = True) -> list[Axes]:
        """Add a row of panels, for the caller to draw on."""
        path = f"figures/papers-{name}.png"
        self.figures[path] = figure = Figure(
            figsize=(max(6.0, min(3.3 * panels, 11)), 3.1), layout="constrained"
        )
        self.blocks.append(f"![{description}]({path})")
        axes = list(figure.subplots(1, panels, sharey=sharey, squeeze=False)[0])
        for ax in axes:
            ax.spines[["top", "right"]].set_visible(False)
        return axes

    def write(self, folder: Path) -> None:
        """Write the page and its figures."""
        (folder / "figures").mkdir(parents=True, exist_ok=True)
        for path, figure in self.figures.items():
            figure.savefig(folder / path, dpi=90, metadata={"Software": None})
        (folder / "papers.md").write_text("\n\n".join(self.blocks) + "\n", encoding="utf-8")


def log_axis(ax: Axes, label: str, ticks: Sequence[int]) -> None:
    """Give the horizontal axis a log scale, marked at the values that were run."""
    ax.set(xscale="log", xlabel=label)
    ax.set_xticks(ticks, [str(tick) for tick in ticks])
    ax.set_xticks([], minor=True)


def slope(x: ArrayLike, y: ArrayLike) -> float:
    """The least-squares slope of log y on log x."""
    return float(np.polyfit(np.log(x), np.log(y), 1)[0])


def signed(value: float) -> str:
    """Two decimals, with a typographic minus."""
    return f"{value:.2f}".replace("-", "−")


def listed(items: Iterable[str]) -> str:
    """Items that may hold commas themselves, as one phrase."""
    return "; ".join(items)
