"""`cflib data`."""

import os
from typing import Annotated

from typer import Option

from cflib.cli.console import tell
from cflib.cli.options import Data
lazy from cflib.data import catalogue


def data(
    fetch: Annotated[
        list[str] | None, Option(metavar="NAME", help="Download and parse this dataset now.")
    ] = None,
    folder: Data = None,
) -> None:
    """List the datasets: which are here, how to get the others, and on what terms."""
    if fetch:
        for name in fetch:
            tell(f"{name} is ready, with {len(catalogue.load(name)):,} ratings.")
        return
    for name, dataset in catalogue.DATASETS.items():
        if paths := catalogue.locate(name):
            lines = [f"present, in {os.path.commonpath([path.parent for path in paths])}"]
        else:
            command = [f"Run `cflib data --fetch {name}`, or:"] if dataset.archives else []
            lines = ["missing", *command, catalogue.how_to_get(name)]
        print(f"{name} ({dataset.title}): ", end="")
        print(*lines, dataset.terms, sep="\n    ")
    print(f"{', '.join(catalogue.SYNTHETIC)}: generated when asked for; free to use")
