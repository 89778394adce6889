"""Opening a file as people save it: packed or not, text, Parquet or a workbook."""

import bz2
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet
lazy from python_calamine import CalamineError, CalamineWorkbook

from cflib.data.columns import Row, assign
from cflib.data.delimited import HEAD_BYTES, open_text
from cflib.data.ratings import MAX_RATINGS
from cflib.data.table import HEAD_ROWS, Table, Wanted, find_layout, header_row
from cflib.runtime.checks import one_of

MAX_TEXT_BYTES = 8 << 30  # unpacked; Netflix as one CSV file is under 3 GiB
MAX_WORKBOOK_BYTES = 512 << 20
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")

_UNPACKERS: dict[str, Callable[..., Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": pa.input_stream,
}


def open_table(path: Path, wanted: Wanted, sheet: str | None, typed: bool) -> Table:
    """Read Parquet or a workbook, by the file's suffix, and anything else as text.

    With `typed`, columns of plainly written numbers are converted while parsing, which is quicker.
    """
    if not path.exists() or path.is_dir():
        raise ValueError(
            "this is a folder, not a file" if path.is_dir() else "there is no such file"
        )
    if path.suffix.lower() in (".parquet", ".pq"):
        return _open_parquet(path, wanted)
    if path.suffix.lower() in WORKBOOKS:
        return _open_workbook(path, wanted, sheet)
    try:
        data = _unpacked(path)
    except (OSError, EOFError, RuntimeError, zipfile.BadZipFile, lzma.LZMAError, zlib.error) as e:
        raise ValueError(f"it cannot be read: {e}") from e
    if not data.isascii():  # ASCII is already UTF-8, which is what the parser takes
        from bs4 import UnicodeDammit

        data = str(UnicodeDammit(data, user_encodings=["utf-8", "cp1252"]).unicode_markup).encode()
    if b"\0" in data[:HEAD_BYTES]:
        raise ValueError("it is not text. Parquet, Excel and packed files need their usual suffix")
    return open_text(path, data, wanted, typed)


def _unpacked(path: Path) -> bytes:
    too_large = ValueError(f"it holds more than the limit of {MAX_TEXT_BYTES >> 30} GiB of text")
    if path.stat().st_size > MAX_TEXT_BYTES:
        raise too_large
    if path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path) as archive:
            files = [f for f in archive.infolist() if not re.search(r"/$|(^|/)\.", f.filename)]
            likely = [f for f in files if "rating" in Path(f.filename).name.lower()] or files
            if len(likely) != 1:
                raise ValueError(f"it holds {len(files)} files. Unpack it, and name one of them")
            if likely[0].file_size > MAX_TEXT_BYTES:
                raise too_large
            return archive.read(likely[0])
    if path.suffix.lower() not in _UNPACKERS:
        return path.read_bytes()
    with _UNPACKERS[path.suffix.lower()](path) as stream, io.BytesIO() as text:
        while block := stream.read(1 << 24):
            text.write(block)
            if text.tell() > MAX_TEXT_BYTES:
                raise too_large
        return text.getvalue()


def _open_parquet(path: Path, wanted: Wanted) -> Table:
    with pyarrow.parquet.ParquetFile(path) as file:
        if file.metadata.num_rows > MAX_RATINGS:
            raise ValueError(f"it holds more than the limit of {MAX_RATINGS:,} rows")
        header = file.schema_arrow.names
        positions = assign(header, [], *wanted)
        table = file.read([header[at] for at in positions.values()])
    columns = {role: table[header[at]] for role, at in positions.items()}
    for role, column in columns.items():
        if pa.types.is_dictionary(column.type):
            columns[role] = column.cast(column.type.value_type)
    return Table(path, columns, positions, header, lambda row: (f"row {row + 1}", ()))


def _open_workbook(path: Path, wanted: Wanted, sheet: str | None) -> Table:
    if path.stat().st_size > MAX_WORKBOOK_BYTES:
        raise ValueError(f"it is larger than the limit of {MAX_WORKBOOK_BYTES >> 20} MiB")
    try:
        with CalamineWorkbook.from_path(path) as book:
            names = (
                book.sheet_names if sheet is None else [one_of("sheet", sheet, book.sheet_names)]
            )
            sheets = {
                n: book.get_sheet_by_name(n, load_merged_cells=False).to_python(
                    skip_empty_area=False
                )
                for n in names
            }
    except CalamineError as error:
        raise ValueError(f"it cannot be read as a workbook: {error}") from error
    heads = {name: _as_text(rows[:HEAD_ROWS]) for name, rows in sheets.items() if rows}
    fitting = [name for name, head in heads.items() if header_row(head, wanted) is not None]
    if len(fitting or heads) > 1:
        raise ValueError(f"choose among the sheets {fitting or list(heads)} with --sheet or sheet=")
    name = next(iter(fitting or heads), names[0])
    rows = _as_text(sheets[name])
    first, header, positions, _ = find_layout(rows[:HEAD_ROWS], wanted)
    columns = {
        role: pa.chunked_array([[row[at] for row in rows[first:]]], pa.string())
        for role, at in positions.items()
    }
    return Table(path, columns, positions, header, lambda row: (f"row {first + row + 1}", ()))


def _as_text(rows: list[list[Any]]) -> list[Row]:
    """A workbook holds 7 as 7.0."""
    return [
        [str(int(c) if isinstance(c, float) and c.is_integer() else c).strip() for c in row]
        for row in rows
    ]
