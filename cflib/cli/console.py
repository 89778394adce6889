"""Messages go to standard error, and data to standard output or a file. Users' text stays text."""

import re
import sys
from pathlib import Path
from typing import TextIO

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text
lazy import pandas as pd
lazy from xlsxwriter import Workbook

from cflib.runtime.files import atomic_path

OUT_SUFFIXES = (".csv", ".parquet", ".xlsx")
EXCEL_ROWS = 1_048_575  # below the header
TERMINAL_ROWS = 2000


def tell(message: object, stream: TextIO | None = None) -> None:
    """Print one line, by default on standard error."""
    print(_printable(message), file=stream or sys.stderr, flush=True)


def show_table(cells: pd.DataFrame, right: tuple[str, ...] = ()) -> None:
    """Print a table for people to read. The columns in `right` are aligned to the right."""
    columns = (
        Column(Text(name), justify="right" if name in right else "left", overflow="fold")
        for name in cells.columns
    )
    table = Table(*columns, box=None, pad_edge=False)
    for row in cells.itertuples(index=False):
        table.add_row(*(Text(_printable(cell)) for cell in row))
    Console(width=None if sys.stdout.isatty() else 10_000).print(table)


def check_out(
    out: Path | None, suffixes: tuple[str, ...] | None, *inputs: Path | str | None
) -> None:
    """Refuse, before any work is done, a file that cannot be written or that is also an input."""
    if out is None:
        return
    if out.is_dir():
        raise ValueError(f"--out must name a file, and {out} is a folder.")
    if any(each and out.exists() and Path(each).exists() and out.samefile(each) for each in inputs):
        raise ValueError(f"--out would overwrite {out}, which is an input.")
    if suffixes and out.suffix.lower() not in suffixes:
        raise ValueError(f"--out must end in {' or '.join(suffixes)}, unlike {out}.")


def write_data(frame: pd.DataFrame, out: Path | None) -> None:
    """To the file `out`; or else as a table on a terminal, and as CSV in a pipe."""
    if out is not None:
        with atomic_path(out) as scratch:
            if out.suffix.lower() == ".xlsx":
                _write_workbook(frame, scratch)
            elif out.suffix.lower() == ".parquet":
                frame.to_parquet(scratch, index=False)
            else:
                frame.to_csv(scratch, index=False, encoding="utf-8")
        tell(f"Wrote {len(frame):,} rows to {out}.")
    elif sys.stdout.isatty():
        shown = frame.head(TERMINAL_ROWS)
        decimals = {name: shown[name].map("{:.3f}".format) for name in shown.select_dtypes("float")}
        show_table(shown.assign(**decimals), tuple(shown.select_dtypes("number")))
        if len(shown) < len(frame):
            tell(f"{len(frame) - len(shown):,} more rows follow. Use --out or a pipe for them all.")
    else:
        frame.to_csv(sys.stdout.buffer, index=False, encoding="utf-8", lineterminator="\n")
        sys.stdout.flush()


def _write_workbook(frame: pd.DataFrame, path: Path) -> None:
    if len(frame) > EXCEL_ROWS:
        raise ValueError(f"{len(frame):,} rows do not fit in an Excel sheet. Use .parquet or .csv.")
    with Workbook(path, {"constant_memory": True}) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, frame.columns)
        sheet.freeze_panes(1, 0)
        is_text = [name in ("user", "item", "title") for name in frame.columns]
        for row, cells in enumerate(frame.itertuples(index=False), 1):
            for column, cell in enumerate(cells):
                if is_text[column]:  # so never a formula, a link or a rounded number
                    sheet.write_string(row, column, str(cell))
                else:
                    sheet.write(row, column, cell)


def _printable(text: object) -> str:
    """One line, without the control codes that a terminal would obey."""
    line = re.sub(r"\s*\n\s*", " ", str(text).strip("\n"))
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda found: repr(found[0])[1:-1], line)
