"""Netflix's files, in which a line `12:` heads the lines `user,rating,date` about movie 12.

No table parser knows that layout. One compiled pass writes it straight into the final arrays.
"""

import re
import zipfile
from collections.abc import Iterator
from itertools import batched
from pathlib import Path

import numpy as np
import pandas as pd

from cflib.data.delimited import Bytes
from cflib.data.integer_ids import code_integers
from cflib.data.ratings import MAX_RATINGS, Ratings
from cflib.data.times import SECONDS_PER_DAY
from cflib.runtime.kernel import I32, I64, MutBools, MutF32, MutI32, MutI64, inline, kernel
from cflib.runtime.parallel import run, spans
from cflib.runtime.progress import progress

File = Path | zipfile.Path

ID_LIMIT = 10_000_000  # the largest real id is 2,649,429
_BLOCK_BYTES = 1 << 20
_TAIL = len(",5,2005-12-31")
_BLOCKS_AT_ONCE = 16


def read_netflix(files: list[File], probe: File | None) -> Ratings:
    """The ratings in these files, with the pairs of `probe` marked."""
    users, items, values, times = _read_columns(files)
    if not len(users):
        raise ValueError("The files hold no ratings.")
    held = np.empty(len(users), np.bool_)
    repeated = _mark_probe(users, items, *_probe_pairs(probe), held)
    user_ids, item_ids = run(_code_in_place, [(users,), (items,)])
    official = held if held.any() else None
    ratings = Ratings(users, items, values, user_ids, item_ids, times, official_probe=official)
    return ratings.without_repeats() if repeated else ratings


def _read_columns(files: list[File]) -> list[np.ndarray]:
    """A block's commas say which rows it will fill, so blocks can be parsed side by side."""
    size = sum(map(_size, files))
    room = min(size // (_TAIL + 1), MAX_RATINGS)  # unused pages cost nothing
    columns: list[np.ndarray] = [np.empty(room, kind) for kind in ("i4", "i4", "f4", "i8")]
    months = np.arange("1900-01", "2100-02", dtype="M8[M]").astype("M8[D]").astype(np.int64)
    blocks, filled, movie = ((file, text) for file in files for text in _blocks(file)), 0, 0
    with progress(None, "Reading Netflix (MB)", size >> 20) as bar:
        for batch in batched(blocks, _BLOCKS_AT_ONCE, strict=False):
            tasks = []
            for _, text in batch:
                view = np.frombuffer(text, np.uint8)
                rows = slice(filled, filled + _count_commas(view) // 2)
                tasks.append((view, months, movie, *(column[rows] for column in columns)))
                filled, movie = rows.stop, _last_movie(text) or movie
            for (file, text), fault in zip(batch, run(_parse, tasks), strict=True):
                if fault >= 0:
                    line = text[fault : fault + 60].splitlines()[0].decode("latin-1")
                    raise ValueError(f"{file.name} has the unexpected line {line!r}.")
                bar.update(len(text) / (1 << 20))
    return [column[:filled] for column in columns]


def _last_movie(text: bytes) -> int:
    """The number in the last heading; 0 if there is none."""
    colon = max(text.rfind(b":"), 0)
    heading = re.search(rb"\d+$", text[max(colon - len(str(ID_LIMIT)), 0) : colon])
    return int(heading[0]) if heading else 0


def _size(file: File) -> int:
    return file.stat().st_size if isinstance(file, Path) else file.root.getinfo(file.at).file_size


def _blocks(file: File) -> Iterator[bytes]:
    """Whole lines, the last one too ending in a newline."""
    with file.open("rb") as stream:
        while text := stream.read(_BLOCK_BYTES):
            yield b"".join((text, stream.readline(_BLOCK_BYTES + 100), b"\n"))


def _probe_pairs(probe: File | None) -> tuple[I32, I32]:
    """The probe's movies, sorted, and their users."""
    words = [] if probe is None else probe.read_bytes().replace(b":", b" -1").split()
    numbers = np.array([*map(int, words), 0], np.int64)
    is_heading = np.append(numbers[1:] == -1, False)
    is_user = ~is_heading & (numbers > 0)
    if numbers.max() >= ID_LIMIT or (is_user[0] and words):
        raise ValueError("probe.txt is not a list of movies and their users.")
    movies = numbers[is_heading][np.cumsum(is_heading)[is_user] - 1]
    order = np.argsort(movies, kind="stable")
    return movies[order].astype(np.int32), numbers[is_user][order].astype(np.int32)


def _code_in_place(ids: np.ndarray) -> pd.Index:
    chunks = [ids[start:stop] for start, stop in spans(len(ids), 1 << 16)]
    return code_integers(chunks, "Netflix", out=ids)[1]


@inline
def _digits(text: Bytes, start: int, count: int) -> int:
    """The number that is written there; negative if a character is no digit."""
    number = 0
    for at in range(start, start + count):
        digit = np.int64(text[np.uint64(at)]) - ord("0")
        number = 10 * number + int(digit) if 0 <= digit <= 9 else -ID_LIMIT
    return number


@kernel
def _count_commas(text: Bytes) -> int:
    count = 0
    for at in range(len(text)):
        count += text[at] == ord(",")
    return count


@kernel
def _parse(
    text: Bytes,
    month_starts: I64,
    movie: int,
    users: MutI32,
    movies: MutI32,
    values: MutF32,
    times: MutI64,
) -> int:
    """Return -1, or where the first faulty line starts. `text` must end in a newline."""
    row, at = 0, 0
    while at < len(text):
        start, number = at, 0
        while ord("0") <= text[np.uint64(at)] <= ord("9") and number < ID_LIMIT:
            number, at = 10 * number + int(text[np.uint64(at)]) - ord("0"), at + 1
        if at == start and text[at] <= ord(" "):
            at += 1
        elif not 0 < number < ID_LIMIT:
            return start
        elif text[at] == ord(":"):
            movie, at = number, at + 1
        elif not movie or at + _TAIL >= len(text) or row == len(users):
            return start
        else:
            stars, day = _digits(text, at + 1, 1), _digits(text, at + 11, 2)
            year, month = _digits(text, at + 3, 4), _digits(text, at + 8, 2)
            slot = 12 * (year - 1900) + month - 1
            if not (stars >= 0 and 1900 <= year < 2100 and 1 <= month <= 12):
                return start
            if not 1 <= day <= month_starts[slot + 1] - month_starts[slot]:
                return start
            if text[at] != ord(",") or text[at + 2] != ord(",") or text[at + _TAIL] > ord(" "):
                return start
            if text[at + 7] == ord(",") or text[at + 10] == ord(","):  # counted as another row
                return start
            users[row], movies[row], values[row] = number, movie, stars
            times[row] = (month_starts[slot] + day - 1) * SECONDS_PER_DAY
            row, at = row + 1, at + _TAIL + 1
    return -1


@kernel
def _mark_probe(
    users: I32, movies: I32, probe_movies: I32, probe_users: I32, held: MutBools
) -> bool:
    """Mark the rows that are in the probe, and say whether some pair may be repeated."""
    marks = np.zeros(ID_LIMIT, np.int32)  # by user: 4 × movie, + 1 if held out, + 2 once rated
    seen, movie, repeated = np.zeros(ID_LIMIT, np.bool_), 0, False
    for row, user in enumerate(users):
        if movies[row] != movie:
            movie = movies[row]
            repeated |= seen[movie]
            seen[movie] = True
            first = np.searchsorted(probe_movies, movie)
            for pair in range(first, np.searchsorted(probe_movies, movie + 1)):
                marks[probe_users[pair]] = 4 * movie + 1
        mark = marks[user] if marks[user] >> 2 == movie else 4 * movie
        held[row], repeated = mark & 1, repeated | (mark & 2 > 0)
        marks[user] = mark | 2
    return repeated
