"""Copy each saved table into its marked place in the pages under docs/."""

import argparse
import re
from pathlib import Path

from benchmarks.harness import RESULTS
from benchmarks.processes import ROOT

PLACE = re.compile(r"(<!-- (\w+): start -->\n).*?(<!-- \2: end -->)", re.DOTALL)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the options."""
    parser.add_argument("--results", type=Path, default=RESULTS, help="the folder of saved tables")
    parser.add_argument("--docs", type=Path, default=ROOT / "docs", help="the folder of pages")


def run(args: argparse.Namespace) -> None:
    """Fill every place that has a saved table, and leave the others as they are."""

    def fill(place: re.Match[str]) -> str:
        start, name, end = place.groups()
        saved = args.results / f"{name}.md"
        if not (table := saved.read_text(encoding="utf-8").strip() if saved.exists() else ""):
            print(f"{name}: left as it is, because {saved} is absent or empty")
            return place[0]
        print(f"{name}: copied")
        return f"{start}\n{table}\n\n{end}"

    for page in sorted(args.docs.rglob("*.md")):
        text = page.read_text(encoding="utf-8")
        if (filled := PLACE.sub(fill, text)) != text:
            page.write_text(filled, encoding="utf-8")
