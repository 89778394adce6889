"""The 14 global effects of the 2008 talk."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cflib.data.grouping import ROWS_PER_CALL
from cflib.data.ratings import Ratings
from cflib.data.times import SECONDS_PER_DAY
from cflib.metrics.evaluation import HeldOut
from cflib.metrics.tally import main_measures
from cflib.models.base import Model
from cflib.models.training import Guide
from cflib.runtime.checks import number, whole_number
from cflib.runtime.kernel import F32, F64, I32, I64, F64x2, MutF64, MutF64x2, inline, kernel
from cflib.runtime.parallel import run, spans

USER, ITEM = 0, 1
ONE, FIRST_TIME, MEAN, ROOT_COUNT, YEAR, DEVIATION = range(6)  # the traits of a user or an item
SLOPE, CENTRE, LOWEST, HIGHEST = range(4)  # the line that an effect fits for each owner
SHRINKAGES = np.concatenate([np.logspace(-1, 5, 37), [1e12]])  # the last turns an effect off
ROWS_PER_TASK = 1 << 18


class Effect(NamedTuple):
    """Each `owner` gets a slope on a covariate x, which is a `trait` of the rating's `side`."""

    owner: int
    side: int
    trait: int
    name: str


EFFECTS = (
    Effect(ITEM, USER, ONE, "item"),
    Effect(USER, ITEM, ONE, "user"),
    Effect(USER, USER, FIRST_TIME, "user × √days since the user's first rating"),
    Effect(USER, ITEM, FIRST_TIME, "user × √days since the item's first rating"),
    Effect(ITEM, ITEM, FIRST_TIME, "item × √days since the item's first rating"),
    Effect(ITEM, USER, FIRST_TIME, "item × √days since the user's first rating"),
    Effect(USER, ITEM, MEAN, "user × the item's mean"),
    Effect(USER, ITEM, ROOT_COUNT, "user × √(the item's count)"),
    Effect(ITEM, USER, MEAN, "item × the user's mean"),
    Effect(ITEM, USER, ROOT_COUNT, "item × √(the user's count)"),
    Effect(ITEM, USER, YEAR, "item × the mean year of the user's items"),
    Effect(USER, ITEM, YEAR, "user × the item's year"),
    Effect(USER, ITEM, DEVIATION, "user × the deviation of the item's ratings"),
    Effect(ITEM, USER, DEVIATION, "item × the deviation of the user's ratings"),
)


class _Rows(NamedTuple):
    """Pairs, and the traits of their users and items."""

    codes: tuple[I32, I32]
    times: I64 | None
    traits: tuple[F64x2, F64x2]


class GlobalEffects(Model):
    r"""The mean rating plus up to 14 simple effects, each fitted to what the earlier ones leave.

    .. math::
        \hat r_{ui} = c + \sum_k \theta_k(\text{owner}) \, x_k(u, i)

    An effect's owner is the user or the item, and x is its covariate, such as the item's year.
    From the third effect on, x is centred for each owner. An owner with n residuals e has the
    shrunk least-squares slope:

    .. math::
        \theta = \frac{\sum e x}{\sum x^2} \cdot \frac{n}{n + \alpha}

    A prediction holds x within the range that its owner had in training, so that a trend seen over
    one afternoon is not extended over years. Days are counted in fractions.

    Parameters
    ----------
    effects : int
        How many to fit, from 0 to 14.
    shrinkage : float or list of float, optional
        α for all the effects, or for each. By default each in turn gets the α with the least
        squared error on validation data.

    Attributes
    ----------
    history : DataFrame
        A row for each effect, with its α, and the measures after it of any validation or monitor.
    skipped_ : list of int
        The effects that need times (3 to 6) or item years (11 and 12) that the ratings lack.
        `history` marks them too.
    """

    min_ratings = 20  # the α that is best for the error lets a few top ratings top every list

    def __init__(self, effects: int = 14, shrinkage: float | Sequence[float] | None = None) -> None:
        self.effects = effects
        self.shrinkage = shrinkage

    def needs_validation(self) -> bool:
        return self.shrinkage is None

    def learn(self, train: Ratings, guide: Guide) -> None:
        effects = EFFECTS[: whole_number("effects", self.effects, 0, len(EFFECTS))]
        given = self._given_shrinkages()
        years = _centred_years(train)
        self.user_traits_ = _traits(train, USER, years, self.mean_)
        self.item_traits_ = _traits(train, ITEM, years, self.mean_)
        lacking = {FIRST_TIME: train.times is None, YEAR: years is None}
        self.skipped_ = [k for k, each in enumerate(effects, 1) if lacking.get(each.trait)]
        self.lines_: list[F64x2] = []
        self.shrinkage_: list[float] = []

        rows, left = self._start(train)
        held = train.take(slice(0)) if guide.validation is None else self._known(guide.validation)
        held_rows, held_left = self._start(held)
        watched = {"validation": guide.validation, "monitor": guide.monitor}
        judges = {name: HeldOut(each, self) for name, each in watched.items() if each is not None}
        history = []
        for k, effect in enumerate(effects, 1):
            lines, counts = _fit_lines(effect, rows, left)
            alpha = (
                given[k - 1] if given else _best_alpha(effect, lines, counts, held_rows, held_left)
            )
            lines[:, SLOPE] *= counts / np.maximum(counts + alpha, 1)
            _add_effect(effect, lines, rows, -1.0, left)
            _add_effect(effect, lines, held_rows, -1.0, held_left)
            self.lines_.append(lines)
            self.shrinkage_.append(alpha)
            row = {"effect": k, "name": effect.name, "skipped": k in self.skipped_}
            row["shrinkage"] = np.nan if row["skipped"] else alpha
            row["train_rmse"] = float(np.sqrt(np.einsum("k,k->", left, left) / len(left)))
            for name, judge in judges.items():
                row |= {f"{name}_{m}": v for m, v in main_measures(judge.tally(self)).items()}
            history.append(row)
        self.history = pd.DataFrame(history)
        if self.shrinkage is None:
            self.chosen_["shrinkage"] = self.shrinkage_

    def score(self, users: I32, items: I32, times: I64 | None) -> F64:
        rows = _Rows((users, items), times, (self.user_traits_, self.item_traits_))
        scores = np.full(len(users), self.mean_)
        for effect, lines in zip(EFFECTS, self.lines_, strict=False):
            _add_effect(effect, lines, rows, 1.0, scores)
        return scores

    def score_newcomer(self, items: I32, values: F32) -> F64:
        """The newcomer's own slopes are fitted as in training; the items keep theirs."""
        own = Ratings(np.zeros_like(items), items, values, pd.Index([0]), self.item_ids_)
        traits = _traits(own, USER, self.item_traits_[YEAR], self.mean_), self.item_traits_
        every_item = np.arange(own.n_items, dtype=np.int32)
        rated = _Rows((own.users, own.items), None, traits)
        catalogue = _Rows((np.zeros_like(every_item), every_item), None, traits)
        scores = np.full(own.n_items, self.mean_)
        for effect, lines, alpha in zip(EFFECTS, self.lines_, self.shrinkage_, strict=False):
            if effect.owner == USER:
                lines, _ = _fit_lines(effect, rated, values - scores[items])
                lines[:, SLOPE] *= len(own) / (len(own) + alpha)
            _add_effect(effect, lines, catalogue, 1.0, scores)
        return scores

    def _given_shrinkages(self) -> list[float]:
        if self.shrinkage is None:
            return []
        given: Any = self.shrinkage if np.ndim(self.shrinkage) else [self.shrinkage] * self.effects
        if len(given) < self.effects:
            raise ValueError(f"shrinkage has {len(given)} values, for {self.effects} effects.")
        return [number("shrinkage", alpha, 0) for alpha in given]

    def _known(self, held: Ratings) -> Ratings:
        known = self.knows_users(held.user_ids)[held.users]
        return held.take(known & self.knows_items(held.item_ids)[held.items])

    def _start(self, ratings: Ratings) -> tuple[_Rows, F64]:
        traits = self.user_traits_, self.item_traits_
        left = np.subtract(ratings.values, self.mean_, dtype=np.float64)
        return _Rows((ratings.users, ratings.items), ratings.times, traits), left


def _centred_years(train: Ratings) -> F64 | None:
    """An unknown year counts as the mean year."""
    if train.years is None or np.isnan(train.years).all():
        return None
    years = np.asarray(train.years, np.float64)
    return np.nan_to_num(years - np.nanmean(years))


def _traits(train: Ratings, side: int, years: F64 | None, mean: float) -> F64x2:
    """A row for each trait, and a column for each user or each item."""
    codes, counts = ((train.users, train.user_counts), (train.items, train.item_counts))[side]
    traits = np.zeros((6, len(counts)))
    traits[ONE], traits[FIRST_TIME], traits[ROOT_COUNT] = 1, np.inf, np.sqrt(counts)
    years = np.zeros(train.n_items) if years is None else years
    times = np.empty(0, np.int64) if train.times is None else train.times
    for span in spans(len(train), ROWS_PER_CALL):
        run(_sum_traits, [(codes, train.items, train.values, times, years, mean, traits, *span)])
    traits[[MEAN, YEAR, DEVIATION]] /= np.maximum(counts, 1)
    variance = traits[DEVIATION] - traits[MEAN] ** 2
    traits[DEVIATION] = np.sqrt(np.where(variance > 1e-12 * traits[DEVIATION], variance, 0))
    traits[FIRST_TIME, np.isinf(traits[FIRST_TIME])] = 0
    return traits


def _tasks(effect: Effect, rows: _Rows, *more: Any) -> list[tuple[Any, ...]]:
    """A kernel's arguments for each span of rows; none, if the effect lacks the times it needs."""
    times = rows.times if effect.trait == FIRST_TIME else np.empty(0, np.int64)
    covariate = rows.codes[effect.side], rows.traits[effect.side][effect.trait], times
    count = 0 if times is None else len(rows.codes[USER])
    owners = rows.codes[effect.owner]
    return [(owners, *covariate, *more, *span) for span in spans(count, ROWS_PER_TASK)]


def _fit_lines(effect: Effect, rows: _Rows, left: F64) -> tuple[F64x2, F64]:
    """Each owner's line, with its slope not yet shrunk, and its number of ratings."""
    # The spans take turns at two tables of sums, so that two threads can work.
    sums = np.zeros((2, rows.traits[effect.owner].shape[1], 7))
    sums[:, :, 5:] = np.inf, -np.inf
    tasks = [(sums[k % 2], *task) for k, task in enumerate(_tasks(effect, rows, left))]
    run(_sum_moments, tasks, after=[[k - 2] if k >= 2 else [] for k in range(len(tasks))])
    counts, sum_x, sum_xx, sum_e, sum_ex = (sums[0, :, :5] + sums[1, :, :5]).T
    lowest, highest = np.where(counts > 0, [sums[..., 5].min(0), sums[..., 6].max(0)], 0)
    centre = sum_x / np.maximum(counts, 1) * (effect.trait != ONE)
    spread = sum_xx - centre * sum_x
    varies = spread > 1e-10 * sum_xx  # anything less is rounding
    slope = np.divide(sum_ex - centre * sum_e, spread, out=np.zeros(len(counts)), where=varies)
    return np.column_stack([slope, centre, lowest, highest]), counts


def _best_alpha(effect: Effect, lines: F64x2, counts: F64, rows: _Rows, left: F64) -> float:
    """With p the unshrunk effect and s = n / (n + α), the error moves by Σ s² p² - 2 s p e."""
    unshrunk = np.zeros(len(left))
    _add_effect(effect, lines, rows, 1.0, unshrunk)
    sizes, by_size = np.unique(counts, return_inverse=True)
    groups = by_size[rows.codes[effect.owner]]
    squares, gains = (np.bincount(groups, unshrunk * each, len(sizes)) for each in (unshrunk, left))
    shares = sizes / (sizes + SHRINKAGES[:, None])
    errors = (shares * (shares * squares - 2 * gains)).sum(axis=1)
    # Where the validation ratings cannot tell, the biases stay and the other effects go.
    if not squares.any():
        return 10.0 if effect.trait == ONE else float(SHRINKAGES[-1])
    return float(SHRINKAGES[np.argmin(errors)])


def _add_effect(effect: Effect, lines: F64x2, rows: _Rows, sign: float, scores: F64) -> None:
    if lines.shape != (rows.traits[effect.owner].shape[1], 4):
        raise ValueError(f"The fitted effect {effect.name!r} is damaged.")
    run(_add_lines, _tasks(effect, rows, lines, sign, scores))


@inline
def _covariate(keys: I32, trait: F64, times: I64, row: int) -> float:
    x = trait[np.uint32(keys[row])]
    return np.sqrt(max(times[row] - x, 0.0) / SECONDS_PER_DAY) if len(times) else x


@kernel
def _sum_traits(
    codes: I32,
    items: I32,
    values: F32,
    times: I64,
    years: F64,
    mean: float,
    traits: MutF64x2,
    start: int,
    stop: int,
) -> None:
    for row in range(start, stop):
        code, deviation = codes[row], values[row] - mean
        traits[MEAN, code] += deviation
        traits[DEVIATION, code] += deviation * deviation
        traits[YEAR, code] += years[items[row]]
        if len(times):
            traits[FIRST_TIME, code] = min(traits[FIRST_TIME, code], times[row])


@kernel
def _sum_moments(
    sums: MutF64x2, owners: I32, keys: I32, trait: F64, times: I64, left: F64, start: int, stop: int
) -> None:
    for row in range(np.uint64(start), np.uint64(stop)):
        owner, x = np.uint32(owners[row]), _covariate(keys, trait, times, row)
        sums[owner, 0] += 1
        sums[owner, 1] += x
        sums[owner, 2] += x * x
        sums[owner, 3] += left[row]
        sums[owner, 4] += left[row] * x
        sums[owner, 5] = min(sums[owner, 5], x)
        sums[owner, 6] = max(sums[owner, 6], x)


@kernel
def _add_lines(
    owners: I32,
    keys: I32,
    trait: F64,
    times: I64,
    lines: F64x2,
    sign: float,
    scores: MutF64,
    start: int,
    stop: int,
) -> None:
    for row in range(np.uint64(start), np.uint64(stop)):
        owner, x = np.uint32(owners[row]), _covariate(keys, trait, times, row)
        x = min(max(x, lines[owner, LOWEST]), lines[owner, HIGHEST])
        scores[row] += sign * lines[owner, SLOPE] * (x - lines[owner, CENTRE])
