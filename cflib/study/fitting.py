"""Carrying out one job. An edit to this file, or to what it imports, empties the result cache."""

import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

import cflib
from cflib.data.ratings import Ratings
from cflib.metrics.evaluation import HeldOut
from cflib.metrics.tally import HIGHS, MAIN_MEASURES, PAIRS, Judge, as_loss, main_measures, pooled
from cflib.models.base import Model
from cflib.models.training import CLEAR_RISE, Diverged, Turning
from cflib.runtime.kernel import F64
from cflib.study.bootstrap import resampled_sums
from cflib.study.jobs import Job, Split, Tuning, sample_users

Outcome = dict[str, Any]


class Cancelled(Exception):
    """The study was interrupted, so this fit was given up."""


@dataclass
class Reading:
    """A model measured on the probe, after so many epochs and seconds of training.

    `criterion` is the measure on the ratings that choices were made on, where it is known.
    """

    tally: F64
    seconds: float
    epoch: int | None = None
    criterion: float | None = None
    chosen: Mapping[str, Any] = field(default_factory=dict)


@dataclass
class Fit:
    """The reading that stands for each measure, and the steps on the way: epochs or trials."""

    model: Model
    readings: dict[str, Reading] = field(default_factory=dict)
    steps: list[dict[str, Any]] = field(default_factory=list)

    @property
    def is_fitted(self) -> bool:
        """False if training blew up after the readings were taken."""
        return hasattr(self.model, "user_ids_")


def perform(job: Job, cancelled: threading.Event | None = None) -> Outcome:
    """Fit and measure. The outcome holds only what JSON can, and nothing about single users."""
    cancelled = cancelled or threading.Event()
    try:
        if job.tuning is not None:
            fit = _tuned(job, job.tuning, cancelled)
        elif job.patience is not None and job.protocol == "leak-free":
            fit = _piloted(job, job.patience, cancelled)
        else:
            on_probe = job.protocol == "thesis"
            fit = _watched(job.model, job.split, cancelled, on_probe, job.patience, job.stops)
    except Diverged as error:
        return {"diverged": str(error), "measures": {}, "steps": [], "extra": {}}
    distinct = {id(reading): reading for reading in fit.readings.values()}
    sums = {identity: resampled_sums(reading.tally) for identity, reading in distinct.items()}
    measures = {}
    for measure, reading in fit.readings.items():
        draws = pooled(measure, sums[id(reading)])
        measures[measure] = {
            "value": draws[0],
            "criterion": draws[0] if job.protocol == "thesis" else reading.criterion,
            "epoch": reading.epoch,
            "seconds": reading.seconds,
            "chosen": reading.chosen,
            "draws": draws,
        }
    extra = dict(job.extra(fit.model, job.split)) if job.extra and fit.is_fitted else {}
    if job.patience is not None and "rmse" in measures:
        stopped = sums[id(fit.readings["rmse"])]
        extra["at_best_rmse"] = {measure: pooled(measure, stopped) for measure in ("mae", "auc")}
    return {"diverged": None, "measures": measures, "steps": fit.steps, "extra": extra}


def _watched(
    model: Model,
    split: Split,
    cancelled: threading.Event,
    on_probe: bool,
    patience: int | None = None,
    stops: Mapping[str, int] | None = None,
) -> Fit:
    """Fit once. Read each measure at its best epoch, or at its stop, or else at the end."""
    fit, meter = Fit(model.clone()), _Meter(split.probe)
    turnings: dict[str, Turning] = {}

    def after_epoch(current: Model, epoch: int) -> bool:
        if cancelled.is_set():
            raise Cancelled
        if stops:
            if due := [measure for measure, stop in stops.items() if stop == epoch]:
                fit.readings |= dict.fromkeys(due, meter.read(current, epoch))
            return epoch >= max(stops.values())
        if patience is None:
            return False
        reading = meter.read(current, epoch)
        for measure, value in main_measures(reading.tally).items():
            step = {"step": epoch, "seconds": reading.seconds, "measure": measure, "value": value}
            fit.steps.append(step)
            # The first measure must also have risen, since the opening plateau is no turn.
            fresh = Turning(patience, rise=0.0 if turnings else CLEAR_RISE)
            if turnings.setdefault(measure, fresh).improves(as_loss(measure, value)):
                fit.readings[measure] = reading
        return all(turning.turned for turning in turnings.values())

    validation = split.probe if on_probe and model.needs_validation() else None
    try:
        _or_diverged(lambda: fit.model.fit(split.train, validation, callback=after_epoch))
    except Diverged:
        # The thesis stops at the optimum, so a blow-up while we wait beyond it spoils nothing.
        has_learned = any(each.best_epoch > 1 for each in turnings.values())
        if not has_learned or any(each.best_epoch == each.epoch for each in turnings.values()):
            raise
    if not fit.readings:
        last = meter.read(fit.model, len(fit.model.history) or None)
        fit.readings = dict.fromkeys(main_measures(last.tally), last)
    fit.readings = {key: each for key, each in fit.readings.items() if key in meter.defined}
    return fit


def _piloted(job: Job, patience: int, cancelled: threading.Event) -> Fit:
    """Find each measure's best epoch on validation data, then refit on the whole training set."""
    pilot = _watched(job.model, job.split.inner(), cancelled, True, patience)
    stops = {key: each.epoch for key, each in pilot.readings.items() if pilot.steps and each.epoch}
    # A model that chooses its own epochs would stop at its one choice, short of the later stops.
    if stops and not job.model.needs_validation():
        last = max(stops.values())
        stops = {measure: stops.get(measure, last) for measure in MAIN_MEASURES}
        fit = _watched(job.model, job.split, cancelled, False, stops=stops)
    else:
        model = pilot.model.frozen() if pilot.is_fitted else job.model
        fit = _watched(model, job.split, cancelled, False)
    for measure in fit.readings.keys() & pilot.readings.keys():
        criterion = main_measures(pilot.readings[measure].tally)[measure]
        fit.readings[measure] = replace(fit.readings[measure], criterion=criterion)
    fit.steps = pilot.steps
    return fit


def _tuned(job: Job, tuning: Tuning, cancelled: threading.Event) -> Fit:
    """Search once for each measure. Pooled AR is linear in AUC, so those two share a search."""
    choosing = job.split if job.protocol == "thesis" else job.split.inner()
    held = sample_users(choosing.probe, tuning.sample)
    options: dict[str, Any] = {
        "search": tuning.search,
        "budget": tuning.budget,
        "space": tuning.space,
    }
    fit = Fit(job.model)
    for goal, served in (("rmse", {"rmse"}), ("mae", {"mae"}), ("auc", {"auc", "ar"})):
        if cancelled.is_set():
            raise Cancelled
        if not served & set(tuning.measures) & _defined(job.model, held):
            continue
        meter = _Meter(job.split.probe)
        fit.model, trace = cflib.tune(
            job.model, choosing.train, measure=goal, validation=held, seed=job.split.seed, **options
        )
        params = fit.model.get_params()
        chosen = {name: params[name] for name in trace.columns if name in params}
        criteria = _Meter(held).read(fit.model).tally
        if job.protocol != "thesis":
            fit.model = fit.model.frozen().fit(job.split.train)
        reading = meter.read(fit.model)
        measures = sorted(served & set(tuning.measures) & meter.defined)
        for measure in measures:
            criterion = main_measures(criteria)[measure]
            fit.readings[measure] = Reading(reading.tally, reading.seconds, None, criterion, chosen)
        if tuning.watch_all:
            trial, watch = job.model.trials(choosing.train, held, goal), _Meter(held)
            tried = trace[list(chosen)].to_dict("records")
            path = pd.DataFrame(main_measures(watch.read(trial(each)).tally) for each in tried)
        else:
            path = pd.DataFrame({goal: trace["value"], "ar": _as_ar(trace["value"], criteria)})
            path = path[measures]
        path = path.assign(step=trace["evaluation"], seconds=trace["seconds"])
        fit.steps += path.melt(["step", "seconds"], var_name="measure").to_dict("records")
    return fit


def _as_ar(auc: Any, tally: F64) -> Any:
    """AR = 1 + (1 - AUC) · pairs / high ratings, when both are pooled."""
    sums = tally.sum(axis=0)
    return 1 + (1 - auc) * sums[PAIRS] / sums[HIGHS]


def _defined(model: Model, held: Ratings) -> set[str]:
    """The measures that this model has on these ratings."""
    judge = Judge(held.users, held.n_users, held.values, held.threshold)
    scale = held.scale if model.predicts_ratings else None
    return set(main_measures(judge.tally(np.zeros(len(held)), scale)))


class _Meter:
    """Measures a model on held-out ratings, and keeps a clock that stops while it does."""

    def __init__(self, ratings: Ratings) -> None:
        self.ratings, self.started = ratings, time.perf_counter()
        self.held: HeldOut | None = None
        self.defined: set[str] = set()

    def read(self, model: Model, epoch: int | None = None) -> Reading:
        paused = time.perf_counter()
        held = self.held = self.held or HeldOut(self.ratings, model)
        tally = _or_diverged(lambda: held.tally(model))
        self.defined = self.defined or set(main_measures(tally))
        reading = Reading(tally, paused - self.started, epoch, chosen=dict(model.chosen_))
        self.started += time.perf_counter() - paused
        return reading


def _or_diverged(work: Callable[[], Any]) -> Any:
    """A user's model does not raise Diverged itself: it overflows, or scores NaN."""
    try:
        return work()
    except (FloatingPointError, OverflowError) as error:
        raise Diverged(str(error)) from error
    except ValueError as error:
        if "gave a score that is not a finite number" in str(error):
            raise Diverged(str(error)) from error
        raise
