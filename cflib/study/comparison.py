"""Which model suits these ratings: tuned and compared within a time budget, without leaks."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from cflib.data.ratings import Ratings, as_ratings
from cflib.metrics.evaluation import HeldOut
from cflib.metrics.tally import (
    MAIN_MEASURES,
    UndefinedMeasure,
    as_loss,
    main_measures,
    pooled,
)
from cflib.metrics.top_lists import list_quality
from cflib.models.base import Model
from cflib.models.baselines import Bias, Popularity
from cflib.models.catalogue import MODELS, find_model
from cflib.runtime.checks import number, one_of
from cflib.runtime.kernel import F64
from cflib.runtime.parallel import OutOfTime, time_limit
from cflib.study.bootstrap import Interval, interval, resampled_sums
from cflib.study.holdout import hold_out
from cflib.study.setup import ABOUT_A_MILLION
from cflib.tuning.tune import tune

# The quick and the strong come first, so that a short budget is spent on them.
LINE_UP = (
    *("SVD", "GlobalEffects", "BayesianMF", "SVDpp", "AFM", "RankSVD", "ItemKNN"),
    *("LearnedKNN", "UserKNN", "FactorizedKNN", "NAMF"),
)
BASELINES = {"Bias": Bias, "Popularity": Popularity}
RATINGS_PER_MINUTE = ABOUT_A_MILLION  # with more, most models would never finish
SAMPLE_LIMITS = (200_000, 20_000_000)
MAX_DENSE_ITEMS = 18_000  # LearnedKNN holds three items × items matrices: 4 GB here
LIST_LENGTH = 10
MAX_SETTINGS = 40
_FAVOURED = 5
_LIST_SCORES = 8_000_000  # the most scores that judging one model's lists should take


@dataclass(frozen=True)
class Entry:
    """A model that finished. `draws` has each measure as observed, then in paired resamples."""

    name: str
    model: Model  # unfitted, with the settings that were chosen
    draws: dict[str, F64]
    coverage: float
    settings_tried: int
    fit_seconds: float  # with the defaults
    seconds: float  # in all

    def value(self, measure: str) -> float:
        """The measure on the probe; NaN if this model or this probe has none."""
        return float(self.draws[measure][0]) if measure in self.draws else np.nan

    def minus(self, other: Entry, measure: str) -> Interval:
        """This model's measure minus another's, with its paired 95% interval."""
        if np.isnan(self.value(measure) - other.value(measure)):
            return Interval(np.nan)
        return interval(self.draws[measure] - other.draws[measure])


@dataclass(frozen=True)
class Comparison:
    """`entries` are sorted by `measure`. Models in `left_out` have a reason and no rank."""

    measure: str
    entries: list[Entry]
    left_out: dict[str, str]
    notes: list[str]

    def __getitem__(self, name: str) -> Entry:
        return next(entry for entry in self.entries if entry.name == name)

    @property
    def winner(self) -> Entry | None:
        """The best model that is not a baseline, if any has the measure."""
        ranked = (entry for entry in self.entries if not np.isnan(entry.value(self.measure)))
        return next((entry for entry in ranked if entry.name not in BASELINES), None)


def compare(
    ratings: Ratings | pd.DataFrame,
    *,
    minutes: float = 2.0,
    measure: str = "rmse",
    models: Sequence[str] | None = None,
    by: str | None = None,
    at: Any = None,
    test: Ratings | None = None,
    probe: float = 0.1,
    seed: int = 0,
    spent: float = 0.0,
    tell: Callable[[str], None] = lambda message: None,
) -> Comparison:
    """Fit each model with its defaults, then tune them in the time that is left.

    All choices are made on validation data. `by`, `at`, `test`, `probe` and `seed` are those of
    `hold_out`. `spent` is the seconds of the budget that the caller needs, for reading say.
    """
    ratings, measure = as_ratings(ratings), one_of("measure", measure, MAIN_MEASURES)
    deadline = time.monotonic() + 60 * number("minutes", minutes, 0) - spent
    line_up = dict(_named(name) for name in models or LINE_UP)
    if ratings.values.min() == ratings.values.max():
        raise ValueError(
            f"Every rating is {ratings.values[0]:g}. That is implicit feedback, such as clicks or "
            "purchases, which these models do not serve: they need both high and low ratings."
        )
    limit = int(np.clip(minutes * RATINGS_PER_MINUTE, *SAMPLE_LIMITS))
    train, held, notes = hold_out(ratings, by, at, test, probe, seed, limit)
    if "BayesianMF" in line_up:
        sampler, sweeps = line_up["BayesianMF"], _affordable_sweeps(train, minutes)
        if sweeps < sampler.get_params()["epochs"]:
            line_up["BayesianMF"] = sampler.clone(epochs=sweeps)
            notes.append(
                f"For this budget, BayesianMF is set to {sweeps} sweeps, below its default."
            )
    for note in notes:
        tell(note)
    contest = _Contest(train, held, measure, seed, len(ratings) > limit)
    entries = {name: contest.enter(name, kind()) for name, kind in BASELINES.items()}
    if np.isnan(entries["Bias"].value(measure)):
        raise UndefinedMeasure(
            f"No user has both a high and a low held-out rating, as {measure} needs."
        )
    left_out: dict[str, str] = {}

    def remaining() -> float:
        return deadline - time.monotonic()

    for place, (name, model) in enumerate(line_up.items(), 1):
        # The later models get less, so that a slow one cannot take the time for tuning the others.
        is_early = len(entries) - len(BASELINES) < _FAVOURED
        allowed = remaining() / (min(2, len(line_up) - place + 1) if is_early else 5)
        if allowed <= 0:
            left_out[name] = "skipped: the time was used up"
        elif name == "LearnedKNN" and train.n_items > MAX_DENSE_ITEMS:
            left_out[name] = f"skipped: it needs too much memory above {MAX_DENSE_ITEMS:,} items"
        else:
            tell(f"Fitting {name} ({remaining():.0f} s left)")
            try:
                with time_limit(allowed):
                    entries[name] = contest.enter(name, model)
            except OutOfTime:
                left_out[name] = f"cut short: it needs more than {allowed:.1f} s"
            except (ValueError, MemoryError) as error:
                left_out[name] = f"skipped: {str(error).rstrip('.')}"

    waiting = [name for name in line_up if name in entries and line_up[name].search_space(train)]
    waiting.sort(key=lambda name: -entries[name].seconds)
    while waiting:
        # Slow models come first: if a share is too small for one, it passes to the quicker ones.
        share, name = remaining() / len(waiting), waiting.pop(0)
        first = entries[name]
        if share > 3 * first.seconds:
            tell(f"Tuning {name} ({remaining():.0f} s left)")
            try:
                with time_limit(min(2 * share, remaining())):
                    tuned = contest.enter(name, line_up[name], share - 1.5 * first.seconds)
                seconds = first.seconds + tuned.seconds
                entries[name] = replace(tuned, fit_seconds=first.fit_seconds, seconds=seconds)
            except OutOfTime, ValueError, MemoryError:
                notes.append(f"Tuning {name} did not finish, so it is shown with its defaults.")

    def rank(entry: Entry) -> float:
        return float(np.nan_to_num(as_loss(measure, entry.value(measure)), nan=np.inf))

    return Comparison(measure, sorted(entries.values(), key=rank), left_out, notes + contest.notes)


def _affordable_sweeps(train: Ratings, minutes: float) -> int:
    """About a fifth of the budget on one core. The sampler gains little after its first sweeps."""
    seconds_a_sweep = 1.3e-7 * len(train) + 5e-6 * (train.n_users + train.n_items)
    return max(20, int(60 * minutes / 5 / seconds_a_sweep))


def _named(name: str) -> tuple[str, Model]:
    kind = find_model(name)
    return kind.__name__ if MODELS.get(kind.__name__) is kind else name, kind()


class _Contest:
    """Fits and measures one model at a time, and keeps none of them."""

    def __init__(self, train: Ratings, probe: Ratings, measure: str, seed: int, sampled: bool):
        self.train, self.probe, self.measure, self.seed = train, probe, measure, seed
        self.sampled = sampled
        self.list_users = int(np.clip(_LIST_SCORES // train.n_items, 200, 2000))
        self.notes: list[str] = []

    def enter(self, name: str, model: Model, tuning_seconds: float | None = None) -> Entry:
        measure = self.measure if model.predicts_ratings or self.measure == "ar" else "auc"
        began, tried = time.monotonic(), 1
        if tuning_seconds is None:
            fitted = model.clone().fit(self.train, measure=measure)
        else:
            fitted, trace = tune(
                model,
                self.train,
                measure,
                budget=MAX_SETTINGS,
                seconds=tuning_seconds,
                seed=self.seed,
            )
            tried = len(trace)
        fit_seconds = time.monotonic() - began
        tally = HeldOut(self.probe, fitted).tally(fitted)
        sums = resampled_sums(tally[tally[:, 0] > 0])
        draws = {each: pooled(each, sums) for each in main_measures(tally)}
        try:
            lists = list_quality(fitted, self.probe, LIST_LENGTH, max_users=self.list_users)
        except UndefinedMeasure as error:
            coverage, self.notes = np.nan, [str(error)]
        else:
            users, coverage = len(lists.recall), lists.coverage
            means = resampled_sums(np.column_stack([lists.recall, lists.ndcg])) / users
            draws |= {"recall": means[:, 0], "ndcg": means[:, 1]}
            self.notes = [
                f"Top-{LIST_LENGTH} lists are drawn from the whole catalogue, and judged for "
                f"{users:,} users who have a high held-out rating."
            ]
        chosen = fitted.frozen()
        if self.sampled:  # a stopping point does not carry over to more data
            chosen = chosen.clone(**{key: getattr(model, key) for key in fitted.chosen_})
        return Entry(name, chosen, draws, coverage, tried, fit_seconds, time.monotonic() - began)
