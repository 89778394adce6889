"""The one container for ratings."""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
lazy from scipy.sparse import csr_array

from cflib.data.grouping import Groups, count_keys, group_rows
from cflib.data.ids import UNKNOWN, find_codes, make_codes
from cflib.data.repeats import latest_of_each_pair
from cflib.data.splits import Cut, latest_rows, random_rows
from cflib.data.times import to_seconds
from cflib.runtime.checks import number, one_of, whole_number
from cflib.runtime.kernel import F32, I32, I64, Bools

MAX_RATINGS = 1_000_000_000  # ten times Netflix; row numbers then fit in 32 bits
MAX_VALUE = 1e12  # squares and their sums then fit in 32-bit floats
HIGH_SHARE = 0.4  # a "high" rating lies in this top share of the scale
_ROW_FIELDS = {
    "users": np.int32,
    "items": np.int32,
    "values": np.float32,
    "times": np.int64,
    "official_probe": np.bool_,
}


@dataclass(frozen=True, eq=False, repr=False)
class Ratings:
    """An immutable list of ratings, with at most one for each user and item.

    Make one with `cflib.load`, `cflib.read_ratings`, `Ratings.from_frame`, `Ratings.from_arrays`
    or `Ratings.from_sparse`. The parts of a split share their id tables.

    Attributes
    ----------
    users, items : int32 arrays
        Each rating's codes, which are positions in `user_ids` and `item_ids`.
    values : float32 array
        The ratings themselves.
    user_ids, item_ids : pandas.Index
        The user's own ids, integers or text, sorted.
    times : int64 array or None
        UTC seconds since 1970.
    titles, years : arrays or None
        Each item's title and year (NaN if unknown), by item code.
    repeats, dropped : int
        How many source rows gave way to a later rating of the pair, and how many had no rating.
    """

    users: I32
    items: I32
    values: F32
    user_ids: pd.Index
    item_ids: pd.Index
    times: I64 | None = None
    titles: pd.Index | None = None
    years: F32 | None = None
    name: str = "ratings"
    declared_scale: tuple[float, float] | None = None
    declared_threshold: float | None = None
    official_probe: Bools | None = None
    cut: Cut = Cut()  # noqa: RUF009  (a tuple)
    repeats: int = 0
    dropped: int = 0

    def __post_init__(self) -> None:
        """Kernels index with these arrays unchecked, so every way in passes here."""
        if len(self.users) > MAX_RATINGS:
            raise ValueError(f"{len(self.users):,} ratings exceed the limit of {MAX_RATINGS:,}.")
        for codes, table in ((self.users, self.user_ids), (self.items, self.item_ids)):
            if len(codes) and not 0 <= np.min(codes) <= np.max(codes) < len(table):
                raise ValueError(f"Codes must lie between 0 and {len(table) - 1}.")
        for field, dtype in _ROW_FIELDS.items():
            if getattr(self, field) is not None:
                array: np.ndarray = np.ascontiguousarray(getattr(self, field), dtype=dtype).view()
                if array.shape != (len(self.users),):
                    raise ValueError(f"There are {len(self.users)} users but {array.size} {field}.")
                array.flags.writeable = False
                object.__setattr__(self, field, array)
        for per_item in (self.titles, self.years):
            if per_item is not None and len(per_item) != self.n_items:
                raise ValueError(
                    f"Titles and years need one entry for each of {self.n_items} items."
                )
        if len(self) and not -MAX_VALUE <= self.values.min() <= self.values.max() <= MAX_VALUE:
            row = int(np.argmin(np.abs(self.values) <= MAX_VALUE))
            raise ValueError(
                f"The rating at position {row} is {self.values[row]}. "
                f"Ratings must be finite and within ±{MAX_VALUE:g}."
            )

    @classmethod
    def from_arrays(
        cls,
        users: Any,
        items: Any,
        ratings: Any,
        times: Any = None,
        *,
        scale: tuple[float, float] | None = None,
        threshold: float | None = None,
        name: str = "ratings",
    ) -> Ratings:
        """Build from one column each of user ids, item ids, ratings and, optionally, times.

        Empty ratings are dropped. Of a repeated pair the latest counts: by time, then by position.
        `scale` is (lowest, highest), and a rating is "high" from `threshold` up. Left out, both
        follow from the ratings at hand.
        """
        values = _to_values(ratings)
        columns = [users, items] if times is None else [users, items, times]
        if any(len(column) != len(values) for column in columns):
            lengths = ", ".join(str(len(column)) for column in [*columns, values])
            raise ValueError(f"The columns differ in length: {lengths}.")
        filled = ~np.isnan(values)
        if not filled.any():
            raise ValueError("There are no ratings.")
        if not filled.all():
            columns = [pd.Series(column)[filled] for column in columns]
        user_codes, user_ids = make_codes(columns[0], "user")
        item_codes, item_ids = make_codes(columns[1], "item")
        return cls(
            user_codes,
            item_codes,
            values[filled],
            user_ids,
            item_ids,
            times=None if times is None else to_seconds(columns[2]).copy(),
            name=name,
            declared_scale=None if scale is None else _checked_scale(scale, values),
            declared_threshold=None if threshold is None else number("threshold", threshold),
            dropped=len(values) - int(filled.sum()),
        ).without_repeats()

    @classmethod
    def from_frame(
        cls,
        frame: pd.DataFrame,
        *,
        user: Any = "user",
        item: Any = "item",
        rating: Any = "rating",
        time: Any = None,
        **options: Any,
    ) -> Ratings:
        """Build from the columns user, item, rating and, if it is there, time.

        The keywords name other columns. `options` are those of `from_arrays`.
        """
        if time is None and "time" in frame.columns:
            time = "time"
        roles = {"user": user, "item": item, "rating": rating}
        if time is not None:
            roles["time"] = time
        for role, column in roles.items():
            if list(frame.columns).count(column) != 1:
                raise ValueError(
                    f"Expected one column named {column!r} among {list(frame.columns)}. "
                    f"Name the right one with Ratings.from_frame(frame, {role}=...)."
                )
        return cls.from_arrays(*(frame[column] for column in roles.values()), **options)

    @classmethod
    def from_sparse(cls, matrix: Any, **options: Any) -> Ratings:
        """Build from a SciPy users × items matrix. Stored zeros are ratings; ids are positions."""
        if not hasattr(matrix, "tocoo") or matrix.ndim != 2:
            raise ValueError(f"Expected a SciPy sparse matrix, not {type(matrix).__name__}.")
        entries = matrix.tocoo()
        found = cls.from_arrays(entries.row, entries.col, entries.data, **options)
        return found.recoded(*(pd.Index(np.arange(size)) for size in matrix.shape))

    def to_frame(self) -> pd.DataFrame:
        """The columns user, item, rating and any time (UTC seconds), in source order."""
        columns = {
            "user": self.user_ids.take(self.users),
            "item": self.item_ids.take(self.items),
            "rating": self.values,
        }
        return pd.DataFrame(columns if self.times is None else {**columns, "time": self.times})

    def to_sparse(self) -> Any:
        """A SciPy CSR array whose rows and columns follow `user_ids` and `item_ids`."""
        return csr_array((self.values, (self.users, self.items)), (self.n_users, self.n_items))

    def __len__(self) -> int:
        return len(self.values)

    def __repr__(self) -> str:
        users, items = np.count_nonzero(self.user_counts), np.count_nonzero(self.item_counts)
        return f"<Ratings {self.name!r}: {len(self):,} by {users:,} users on {items:,} items>"

    def __reduce__(self) -> tuple[Any, ...]:
        """Copies and pickles pass the constructor again, and leave the derived arrays behind."""
        return type(self), tuple(getattr(self, field) for field in self.__dataclass_fields__)

    @property
    def n_users(self) -> int:
        """The size of the user table. In a part of a split, some users may have no rating."""
        return len(self.user_ids)

    @property
    def n_items(self) -> int:
        """The size of the item table."""
        return len(self.item_ids)

    @cached_property
    def scale(self) -> tuple[float, float]:
        """The declared (lowest, highest) rating, or else the range of these rows."""
        return self.declared_scale or (float(self.values.min()), float(self.values.max()))

    @property
    def threshold(self) -> float:
        """The lowest rating that counts as high. By default the top 40% of the scale is high."""
        if self.declared_threshold is not None:
            return self.declared_threshold
        low, high = self.scale if np.isfinite(self.scale).all() else np.sort(self.values)[[0, -1]]
        return float(high - HIGH_SHARE * (high - low))

    @cached_property
    def mean(self) -> float:
        """The mean rating."""
        return float(self.values.mean(dtype=np.float64))

    @cached_property
    def spread(self) -> float:
        """The ratings' standard deviation, or 1 if they are all equal: a unit to divide by."""
        deviations = self.values - np.float32(self.mean)
        return float(np.sqrt(np.square(deviations, out=deviations).mean(dtype=np.float64))) or 1.0

    @cached_property
    def user_counts(self) -> I64:
        """The number of ratings for each user code."""
        return count_keys(self.users, self.n_users)

    @cached_property
    def item_counts(self) -> I64:
        """The number of ratings for each item code."""
        return count_keys(self.items, self.n_items)

    @cached_property
    def by_user(self) -> Groups:
        """Each user's items and ratings."""
        offsets, order = group_rows(self.users, self.n_users)
        return Groups(offsets, self.items[order], self.values[order])

    @cached_property
    def by_item(self) -> Groups:
        """Each item's users and ratings."""
        offsets, order = group_rows(self.items, self.n_items)
        return Groups(offsets, self.users[order], self.values[order])

    @cached_property
    def checksum(self) -> str:
        """A SHA-256 of everything that a fit or a measure can depend on."""
        described = (self.declared_scale, self.declared_threshold, tuple(self.cut), len(self))
        digest = hashlib.sha256(repr(described).encode("utf-8"))
        for field in (*_ROW_FIELDS, "years"):
            if getattr(self, field) is not None:
                digest.update(field.encode("utf-8"))
                digest.update(np.ascontiguousarray(getattr(self, field)).data)
        digest.update(repr((self.user_ids.tolist(), self.item_ids.tolist())).encode("utf-8"))
        return digest.hexdigest()

    def take(self, rows: Any) -> Ratings:
        """The rows picked by a mask, a slice or distinct row numbers, with the same id tables."""
        columns = {field: getattr(self, field) for field in _ROW_FIELDS}
        return replace(self, **{key: col[rows] for key, col in columns.items() if col is not None})

    def residuals(self, values: Any) -> Ratings:
        """The same pairs with other values, on an unbounded scale so that nothing is clipped."""
        unbounded = (-np.inf, np.inf)
        return replace(self, values=values, declared_scale=unbounded, declared_threshold=None)

    def recoded(self, user_ids: pd.Index, item_ids: pd.Index) -> Ratings:
        """These ratings on other id tables, each extended at its end by the ids that it lacks."""
        if self.user_ids.equals(user_ids) and self.item_ids.equals(item_ids):
            return self
        users, user_ids = _recode(self.user_ids, user_ids, "user")
        items, item_ids = _recode(self.item_ids, item_ids, "item")
        return replace(
            self,
            users=users[self.users],
            items=items[self.items],
            user_ids=user_ids,
            item_ids=item_ids,
            titles=None,
            years=None,
        )

    def without_repeats(self) -> Ratings:
        """Keep the latest rating of each pair, and count the others in `repeats`."""
        kept = latest_of_each_pair(self.users, self.n_users, self.items, self.n_items, self.times)
        repeats = len(self) - int(np.count_nonzero(kept))
        return replace(self.take(kept), repeats=self.repeats + repeats) if repeats else self

    def split(
        self, probe: float = 0.1, seed: int = 0, by: str | None = None, at: Any = None
    ) -> tuple[Ratings, Ratings]:
        """Return (train, probe), both in source order.

        Parameters
        ----------
        probe : float
            The share to hold out.
        seed : int
            Picks the random rows, or breaks ties in time.
        by : {"random", "time", "date"}, optional
            "random" holds out the rows `default_rng(seed).permutation(n)[:int(n * probe)]`, "time"
            each user's latest ratings, and "date" the latest of all. The default is the dataset's
            official probe where it has one, as Netflix does, and otherwise "random".
        at : date or Unix time, optional
            Hold out everything from this moment on, whatever its share.
        """
        cut = Cut("random", number("probe", probe, 0, 1), whole_number("seed", seed))
        if at is not None:
            if by not in (None, "date"):
                raise ValueError(f"at= splits by date, so it cannot be combined with by={by!r}.")
            cut, held = cut._replace(by="date"), self._required_times() >= to_seconds(at)[0]
        elif by is None and self.official_probe is not None:
            held = self.official_probe  # Netflix drew it from each user's latest ratings
            cut = cut._replace(by="time", share=float(held.mean()))
        else:
            cut = cut._replace(by=one_of("split", by or "random", ("random", "time", "date")))
            held = self._held_rows(cut)
        if held.all() or not held.any():
            part = "training set" if held.all() else "probe"
            raise ValueError(f"This split of {len(self):,} ratings leaves the {part} empty.")
        return self.parts(held, cut)

    def split_validation(self) -> tuple[Ratings, Ratings]:
        """Return (inner training set, validation set), cut the way that the probe was cut."""
        if len(self) == 1:
            return self, self
        cut = Cut(self.cut.by, min(self.cut.share, 0.1), self.cut.seed + 1)
        held = self._held_rows(cut)
        if not held.any():  # too few ratings for that cut
            held = random_rows(len(self), max(cut.share, 1.5 / len(self)), cut.seed)
        return self.parts(held, cut)

    def parts(self, held: Bools, cut: Cut) -> tuple[Ratings, Ratings]:
        """Return the rows outside the mask `held` and those inside it, both marked with `cut`."""
        whole = replace(self, official_probe=None, cut=cut)
        return whole.take(~held), whole.take(held)

    def _held_rows(self, cut: Cut) -> Bools:
        if cut.by == "random":
            return random_rows(len(self), cut.share, cut.seed)
        groups = self.users if cut.by == "time" else np.zeros_like(self.users)
        return latest_rows(groups, self.n_users, self._required_times(), cut.share, cut.seed)

    def _required_times(self) -> I64:
        if self.times is None:
            raise ValueError(f"{self.name!r} has no times, so it can only be split at random.")
        return self.times


def as_ratings(ratings: Any) -> Ratings:
    """Accept a DataFrame wherever Ratings are expected."""
    if isinstance(ratings, pd.DataFrame):
        return Ratings.from_frame(ratings)
    if not isinstance(ratings, Ratings):
        raise ValueError(f"Expected Ratings or a DataFrame, not {type(ratings).__name__}.")
    if not len(ratings):
        raise ValueError("There are no ratings.")
    return ratings


def _to_values(ratings: Any) -> F32:
    column = pd.Series(ratings, copy=False)
    numbers = pd.to_numeric(column, errors="coerce")
    unreadable = numbers.isna() & column.notna()
    if unreadable.any() and (unreadable := unreadable & (column != "")).any():
        row = int(unreadable.argmax())
        raise ValueError(f"The rating at position {row}, {column.iloc[row]!r}, is not a number.")
    with np.errstate(over="ignore"):  # infinity is refused by the constructor
        return numbers.to_numpy(dtype=np.float32, na_value=np.nan)


def _checked_scale(scale: Any, values: F32) -> tuple[float, float]:
    if np.shape(scale) != (2,):
        raise ValueError(f"scale must be a pair (lowest, highest), not {scale!r}")
    low, high = (number("scale", end) for end in scale)
    outside = (values < np.float32(low)) | (values > np.float32(high))
    if outside.any():
        row = int(outside.argmax())
        raise ValueError(
            f"The rating at position {row}, {values[row]:g}, "
            f"is outside the scale {low:g} to {high:g}."
        )
    return low, high


def _recode(own: pd.Index, table: pd.Index, kind: str) -> tuple[I32, pd.Index]:
    codes = find_codes(table, own, kind)
    new = codes == UNKNOWN
    codes[new] = len(table) + np.arange(new.sum())
    if new.any() and own.dtype != table.dtype:
        own, table = own.astype(str), table.astype(str)
    return codes, table.append(own[new]) if new.any() else table
