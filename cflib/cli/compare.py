"""`cflib compare`."""

import sys
import time
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Context, Option

from cflib.cli import options
from cflib.cli.console import check_out, show_table, tell
from cflib.cli.models import read_source, reading_options
from cflib.runtime.files import atomic_path

_REPORT_SECONDS = 4.0
_MARGIN = 0.03  # of the budget, for a task that is under way when the time is up


def compare(
    context: Context,
    source: options.Source,
    minutes: Annotated[float, Option(min=0, help="The time budget for the whole command.")] = 2,
    model: Annotated[
        list[str] | None, Option(metavar="NAME", help="Only this model. May be repeated.")
    ] = None,
    measure: Annotated[
        Literal["rmse", "mae", "auc", "ar"], Option(help="What to tune for and rank by.")
    ] = "rmse",
    split: Annotated[
        Literal["time", "random", "date"] | None,
        Option(help="Hold out each user's latest ratings, random ones, or the latest of all."),
    ] = None,
    date: Annotated[
        str | None, Option(metavar="YYYY-MM-DD", help="Hold out everything from this date on.")
    ] = None,
    test: Annotated[Path | None, Option(metavar="FILE", help="Test on these ratings.")] = None,
    probe: Annotated[float, Option(min=0, max=1, help="The share to hold out.")] = 0.1,
    seed: Annotated[int, Option(min=0, help="For the split and the searches.")] = 0,
    out: Annotated[Path, Option(metavar="FILE", help="The report.")] = Path("comparison.html"),
    folder: options.Data = None,
    user_column: options.UserColumn = None,
    item_column: options.ItemColumn = None,
    rating_column: options.RatingColumn = None,
    time_column: options.TimeColumn = None,
    scale: options.Scale = None,
    threshold: options.Threshold = None,
    date_format: options.DateFormat = None,
    decimal: options.Decimal = None,
    sheet: options.Sheet = None,
) -> None:
    """Tune and compare the models on your ratings, and write a report."""
    started = time.monotonic()
    # Not lazy: these take a while to import, and that must come out of the budget.
    from cflib.report import comparison as parts
    from cflib.report.comparison_page import report_html
    from cflib.study import comparison

    check_out(out, (".html", ".htm"), source, test)
    with atomic_path(out) as scratch:
        scratch.touch()  # a folder that cannot be written fails now, not after the fits
        reading = read_source(source, context)
        held = None if test is None else read_source(test, context).ratings
        result = comparison.compare(
            reading.ratings,
            minutes=minutes,
            measure=measure,
            models=model,
            by=split,
            at=int(date) if date and date.isdecimal() and len(date) > 8 else date,
            test=held,
            probe=probe,
            seed=seed,
            spent=time.monotonic() - started + _REPORT_SECONDS + 60 * minutes * _MARGIN,
            tell=tell,
        )
        command = None
        if result.winner is not None:
            command = parts.fit_command(result.winner, source, _flags(context, folder))
        for cells in (parts.scores_table(result), parts.gaps_table(result)):
            print()
            show_table(cells, tuple(cells.columns[1:]))
        print(flush=True)
        for sentence in parts.findings(result):
            tell(sentence, sys.stdout)
        if command is not None:
            print(f"\nTo fit the winner to all the ratings:\n{command}", flush=True)
        scratch.write_text(report_html(reading, result, command), encoding="utf-8")
    tell(f"Wrote {out} after {time.monotonic() - started:.0f} s.")


def _flags(context: Context, folder: Path | None) -> list[str]:
    """The options that `cflib fit` needs to read the same ratings."""
    words: list[Any] = [] if folder is None else ["--data", folder]
    for name, value in reading_options(context).items():
        flag = name.replace("_", "-") + "-column" * (f"{name}_column" in context.params)
        words += [f"--{flag}", *(value if isinstance(value, tuple) else [value])]
    return [str(word) for word in words]
