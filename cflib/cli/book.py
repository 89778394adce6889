"""The commands that build the book, run one chapter, and write editable notebooks."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from cflib.cli.console import tell
from cflib.cli.options import Data
lazy from cflib.report.building import build_book, run_chapter
lazy from cflib.report.chapters import SOURCES, parse_parameters, write_notebooks
lazy from cflib.runtime.parallel import thread_count

Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run the fits on this Dask scheduler.")
]


def book(
    profile: Annotated[str, typer.Option(help="smoke, quick or full.")] = "quick",
    out: Annotated[
        Path | None,
        typer.Option(help="The HTML goes to OUT/_build/html. By default, the checkout or here."),
    ] = None,
    data: Data = None,
    scheduler: Scheduler = None,
    jobs: Annotated[
        int | None,
        typer.Option(min=1, help="Chapters at a time. By default one, or for smoke up to four."),
    ] = None,
) -> None:
    """Execute every chapter and build the book."""
    with _toolchain():
        _use_scheduler(scheduler)
        checkout = SOURCES if (SOURCES / "pyproject.toml").is_file() else Path()
        # Smoke chapters are too small for threads. The others report times, so they run alone.
        jobs = jobs or (min(thread_count(), 4) if profile == "smoke" else 1)
        front_page = build_book(out or checkout, profile, jobs=jobs, tell=tell)
    typer.echo(f"The book is at {front_page}")


def run(
    chapter: Annotated[str, typer.Argument(help="A chapter's name, such as feature_size.")],
    parameters: Annotated[
        list[tuple[str, str]] | None,
        typer.Option("-p", "--parameter", metavar="NAME VALUE", help='Such as -p seeds "[0, 1]".'),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(help="For the notebook, page, figures and tables; _build/runs/CHAPTER."),
    ] = None,
    data: Data = None,
    scheduler: Scheduler = None,
    html: Annotated[bool, typer.Option(help="Build the chapter's page too.")] = True,
) -> None:
    """Execute one chapter with your own parameters, leaving the book's own untouched."""
    with _toolchain():
        _use_scheduler(scheduler)
        folder = out or Path("_build", "runs", chapter)
        result = run_chapter(chapter, parse_parameters(parameters or []), folder, html=html)
    typer.echo(f"The chapter is at {result}")


def notebooks(
    folder: Annotated[Path, typer.Argument(file_okay=False, help="Where to write them.")],
    overwrite: Annotated[bool, typer.Option(help="Replace notebooks that differ.")] = False,
) -> None:
    """Write every chapter as a notebook that you can edit."""
    with _toolchain():
        written = write_notebooks(folder, overwrite)
    typer.echo(f"Wrote {len(written)} notebooks to {folder}")


def _use_scheduler(address: str | None) -> None:
    if address is not None:
        os.environ["CFLIB_SCHEDULER"] = address  # the chapters' kernels inherit it


@contextmanager
def _toolchain() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise ValueError(
            f"This command needs {error.name}, from cflib's extra named book. "
            'In a checkout: python -m pip install ".[book]"'
        ) from error
