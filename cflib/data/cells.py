"""From a table's cells to ids, numbers and times. Each distinct text is looked at once."""

import warnings

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.tseries.api import guess_datetime_format

from cflib.data.ids import make_codes
from cflib.data.integer_ids import code_integers
from cflib.data.ratings import MAX_VALUE
from cflib.data.table import Table
from cflib.data.times import SECONDS_PER_DAY, to_seconds
from cflib.runtime.kernel import F32, I32, I64, Bools

EMPTY = ("", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", r"\n")  # ratings, never ids
_PLAIN_INTEGER = r"0|-?[1-9][0-9]{0,17}"
_SPACED_THOUSANDS = "([0-9])[ '\xa0\u202f]([0-9]{3})"
_DAY_AND_MONTH = r"^(\d{1,2})([-/.])(\d{1,2})[-/.](?:\d{4}|\d{2})\b"


def is_blank(column: pa.ChunkedArray) -> Bools:
    """Which cells are empty."""
    if not _is_text(column):
        return column.is_null(nan_is_null=True).to_numpy()
    return pc.equal(pc.utf8_trim_whitespace(column), "").fill_null(True).to_numpy()


def read_ids(table: Table, role: str) -> tuple[I32, pd.Index]:
    """Codes and their sorted ids, which are integers only if that changes no id's spelling."""
    column = table.columns[role]
    if pa.types.is_integer(column.type) and not column.null_count:
        return code_integers([chunk.to_numpy() for chunk in column.chunks], role)
    codes, ids = _distinct(column)
    _refuse(table, role, codes, ids.isna() | (ids == ""), f"is empty, but should be the {role}.")
    if _is_text(column):
        if ids.str.fullmatch(_PLAIN_INTEGER).all():
            ids = ids.astype("int64[pyarrow]").astype(np.int64)
        else:
            problem = "is an id that a spreadsheet has rounded. Export the ids as text."
            _refuse(table, role, codes, ids.str.fullmatch(r"\d[.,]\d+E\+\d\d"), problem)
    sorted_codes, sorted_ids = make_codes(ids, role)
    return sorted_codes[codes], sorted_ids


def read_text(table: Table, role: str) -> pd.Series:
    """The cells as text, without the spaces around them."""
    return table.columns[role].cast(pa.string()).fill_null("").to_pandas().str.strip()


def read_values(table: Table, decimal: str | None) -> F32:
    """The ratings, with NaN for those that are empty."""
    column = table.columns["rating"]
    values = _cast(column, pa.float32())
    needs_a_look = _is_text(column) and (decimal == "," or table.separator == ";")
    if values is None or needs_a_look:
        codes, texts = _distinct(column.cast(pa.string()))
        texts = texts.fillna("").str.replace("−", "-")
        plain = _with_decimal_points(table, codes, texts, decimal)
        numbers = pd.to_numeric(plain, errors="coerce")
        unreadable = numbers.isna() & ~texts.str.lower().isin(EMPTY)
        _refuse(table, "rating", codes, unreadable, "is not a number.")
        values = numbers.clip(-2 * MAX_VALUE, 2 * MAX_VALUE).to_numpy(np.float32)[codes]
    if (huge := (values > MAX_VALUE) | (values < -MAX_VALUE)).any():
        raise table.fault("rating", int(huge.argmax()), f"is not a number within ±{MAX_VALUE:g}.")
    return values


def read_times(table: Table, date_format: str | None) -> I64:
    """UTC seconds, from Unix times or from dates in one of the usual spellings."""
    column = table.columns["time"]
    if pa.types.is_date(column.type):
        column = column.cast(pa.timestamp("s"))
    if pa.types.is_timestamp(column.type) and not column.null_count:
        return to_seconds(column.to_numpy())
    if date_format is None and not column.null_count and not pa.types.is_timestamp(column.type):
        for kind in (pa.int64(), pa.float64(), pa.timestamp("us"), pa.timestamp("us", "UTC")):
            if (moments := _cast(column, kind)) is not None and not pd.isna(moments).any():
                date_format = _compact_format(moments) if kind == pa.int64() else None
                if date_format is None:
                    return to_seconds(_from_serial_days(table, moments))
                break
    codes, texts = _distinct(column.cast(pa.string()))
    advice = "To ignore the times, pass --time-column none or time=False."
    _refuse(table, "time", codes, texts.isna() | (texts == ""), f"is not a time. {advice}")
    counts = pd.to_numeric(texts.str.replace(",", "."), errors="coerce")
    if date_format is None and counts.notna().mean() >= 0.5:
        _refuse(table, "time", codes, ~np.isfinite(counts), f"is not a Unix time. {advice}")
        return to_seconds(_from_serial_days(table, counts.to_numpy()))[codes]
    dates = _dates(table, codes, texts, date_format)
    _refuse(table, "time", codes, dates.isna(), f"is not a date like the others. {advice}")
    return to_seconds(dates)[codes]


def _is_text(column: pa.ChunkedArray) -> bool:
    return column.type in (pa.string(), pa.large_string())


def _cast(column: pa.ChunkedArray, kind: pa.DataType) -> np.ndarray | None:
    """The quick way, for a clean column. A failure is slow, so a few cells are tried first."""
    try:
        column[:100].cast(kind)
        return column.cast(kind).to_numpy()
    except pa.ArrowInvalid, pa.ArrowNotImplementedError:
        return None


def _distinct(column: pa.ChunkedArray) -> tuple[I32, pd.Series]:
    """Each row's position among the distinct cells, which come in order of first appearance."""
    encoded = column.dictionary_encode(null_encoding="encode").combine_chunks()
    cells = encoded.dictionary.to_pandas()
    return encoded.indices.to_numpy(), cells.str.strip() if _is_text(column) else cells


def _refuse(table: Table, role: str, codes: I32, is_bad: pd.Series, problem: str) -> None:
    if is_bad.any():
        raise table.fault(role, is_bad.to_numpy(bool)[codes].argmax(), problem)


def _with_decimal_points(
    table: Table, codes: I32, texts: pd.Series, decimal: str | None
) -> pd.Series:
    """1,250 is a thousand and more, or one and a quarter: the other cells must settle which."""
    grouped = {
        mark: texts.str.fullmatch(rf"[-+]?[1-9]\d{{0,2}}([{mark}]\d{{3}})+([{other}]\d*)?")
        for mark, other in (",.", ".,")
    }
    if decimal is None:
        settled = [m for m in ".," if (texts.str.contains(m, regex=False) & ~grouped[m]).any()]
        if not settled:
            unclear = grouped[","] | (grouped["."] & (table.separator == ";"))
            problem = (
                "may have a decimal or a thousands mark. Say which with --decimal or decimal=."
            )
            _refuse(table, "rating", codes, unclear, problem)
        decimal = settled[0] if settled else "."
    thousands = "," if decimal == "." else "."
    texts = texts.mask(grouped[thousands], texts.str.replace(thousands, ""))
    return texts.str.replace(",", ".").str.replace(_SPACED_THOUSANDS, r"\1\2", regex=True)


def _compact_format(counts: I64) -> str | None:
    """20240131 is a date. As a Unix time it would fall in 1970, before any ratings were kept."""
    for spelling, scale in (("%Y%m%d", 1), ("%Y%m%d%H%M%S", 10**6)):
        if 19000101 * scale <= counts[0] and counts.max() < 21000101 * scale:
            first = pd.to_datetime(counts[:100].astype(str), format=spelling, errors="coerce")
            return spelling if first.notna().all() else None
    return None


def _from_serial_days(table: Table, counts: np.ndarray) -> np.ndarray:
    """A spreadsheet's date counts days from 1899-12-30. These limits are 1982 and 2064."""
    is_date = "date" in table.label("time").lower() and counts.dtype.kind in "if"
    if is_date and 30_000 <= counts.min() <= counts.max() <= 60_000:
        return np.round((counts - 25_569) * float(SECONDS_PER_DAY))
    return counts


def _dates(table: Table, codes: I32, texts: pd.Series, date_format: str | None) -> pd.Series:
    if date_format is not None:
        return pd.to_datetime(texts, format=date_format, utc=True, errors="coerce")
    parts = texts.str.extract(_DAY_AND_MONTH)
    first, second = parts[0].astype(float), parts[2].astype(float)
    day_first = bool((first > 12).any() or ((parts[1] == ".").any() and not (second > 12).any()))
    if day_first:
        _refuse(table, "time", codes, second > 12, "has the month first, unlike other dates here.")
    elif not (second > 12).any():
        problem = (
            "may have the day or the month first. Say which with --date-format or date_format=, "
            "such as %d/%m/%Y or %m/%d/%Y."
        )
        _refuse(table, "time", codes, first.notna() & (first != second), problem)
    # Left alone, the parser would complete "May" or "12:30" from today's date.
    texts = texts.where(texts.str.contains(r"\d{4}|\d+[-/. ]\w+[-/. ]\d+"))
    dates = pd.to_datetime(texts, format="ISO8601", utc=True, errors="coerce")
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        left = texts[dates.isna()].dropna()
        for spelling in (*(guess_datetime_format(text, day_first) for text in left[:1]), "mixed"):
            if spelling is not None and len(left := texts[dates.isna()].dropna()):
                order = day_first and not spelling.startswith("%Y")
                read = pd.to_datetime(
                    left, format=spelling, dayfirst=order, utc=True, errors="coerce"
                )
                dates = dates.dt.as_unit("s").fillna(read.dt.as_unit("s"))
    return dates
