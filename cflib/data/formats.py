"""Parsers for the files of MovieLens, Jester and Netflix, as their makers laid them out."""

import io
import warnings
from collections.abc import Mapping
from dataclasses import replace
from fnmatch import filter as matching

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv
lazy from python_calamine import CalamineError, CalamineWorkbook

from cflib.data.netflix import File, read_netflix
from cflib.data.ratings import Ratings
from cflib.runtime.progress import progress

Files = Mapping[str, File]  # by file name, wherever in a folder or archive each lies

JESTER_UNRATED = 99


def parse_movielens_100k(files: Files) -> Ratings:
    """`u.data`, with titles from `u.item`."""
    ratings = _movielens_ratings(files["u.data"].read_bytes())
    return _with_movielens_titles(ratings, files.get("u.item"), "|", "latin-1")


def parse_movielens(files: Files, encoding: str) -> Ratings:
    """`ratings.dat`, with titles from `movies.dat`."""
    ratings = _movielens_ratings(files["ratings.dat"].read_bytes().replace(b"::", b"\t"))
    return _with_movielens_titles(ratings, files.get("movies.dat"), "::", encoding)


def parse_jester(files: Files) -> Ratings:
    """Three sheets with a row for each user: a count, then a column for each joke."""
    sheets = []
    for name in progress(sorted(matching(files, "jester-data-[123].xls")), "Reading Jester"):
        try:
            book = CalamineWorkbook.from_filelike(io.BytesIO(files[name].read_bytes()))
        except CalamineError as error:
            raise ValueError(f"{name}: {error}") from error
        sheets.append(
            np.array(book.get_sheet_by_index(0, load_merged_cells=False).to_python(), np.float32)[
                :, 1:
            ]
        )
    matrix = np.vstack(sheets)
    users, items = np.nonzero(matrix != JESTER_UNRATED)
    return Ratings.from_arrays(users + 1, items + 1, matrix[users, items])


def parse_netflix(files: Files) -> Ratings:
    """`mv_*.txt` or `combined_data_*.txt`, with the pairs of `probe.txt` marked."""
    names = sorted(matching(files, "mv_*.txt") or matching(files, "combined_data_*.txt"))
    if "probe.txt" not in files:
        warnings.warn("Netflix's probe.txt is missing, so splits will be random.", stacklevel=2)
    ratings = read_netflix([files[name] for name in names], files.get("probe.txt"))
    titles = files.get("movie_titles.txt") or files.get("movie_titles.csv")
    if titles is None:
        return ratings
    movies = _fields(titles, ",", "latin-1", 3)  # titles hold unquoted commas
    return _with_titles(ratings, movies[0], movies[2], movies[1])


def _movielens_ratings(text: bytes) -> Ratings:
    types = {"user": pa.int32(), "item": pa.int32(), "rating": pa.float32(), "time": pa.int64()}
    table = csv.read_csv(
        pa.BufferReader(text),
        csv.ReadOptions(column_names=list(types)),
        csv.ParseOptions(delimiter="\t"),
        csv.ConvertOptions(column_types=types, null_values=[]),
    )
    return Ratings.from_frame(table.to_pandas())


def _fields(file: File, separator: str, encoding: str, count: int) -> pd.DataFrame:
    lines = (line.decode(encoding) for line in file.read_bytes().splitlines() if line)
    return pd.DataFrame([line.split(separator, count - 1) for line in lines], columns=range(count))


def _with_movielens_titles(
    ratings: Ratings, file: File | None, separator: str, encoding: str
) -> Ratings:
    if file is None:
        return ratings
    movies = _fields(file, separator, encoding, 3)
    titles = movies[1].str.strip()
    return _with_titles(ratings, movies[0], titles, titles.str.extract(r".*\((\d{4})\)")[0])


def _with_titles(ratings: Ratings, ids: pd.Series, titles: pd.Series, years: pd.Series) -> Ratings:
    movies = pd.DataFrame({"title": titles, "year": pd.to_numeric(years, errors="coerce")})
    movies = movies.set_axis(ids.astype(np.int64)).reindex(ratings.item_ids)
    return replace(
        ratings,
        titles=pd.Index(movies["title"].fillna("").to_numpy(), dtype=str),
        years=movies["year"].to_numpy(np.float32),
    )
