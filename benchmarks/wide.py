"""Every step of every model, through Python and the command line."""

# ruff: noqa: B023  (each lambda is called before its loop moves on)

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import cflib
from benchmarks.harness import timed
from benchmarks.inputs import csv_file, netflix_file, ratings_of
from cflib.data.netflix import read_netflix
from cflib.models.catalogue import find_model
from cflib.runtime.parallel import OutOfTime, time_limit

TRIALS = 5


def reading(data):
    row, path = {"data": data, "contender": "cflib"}, csv_file(data)
    cflib.read_ratings(csv_file("filmtrust")).split()
    ratings, timing = timed(lambda: cflib.read_ratings(path), 3)
    yield row | timing | {"work": "read CSV"}
    for by in ("random", "time") if ratings.times is not None else ("random",):
        yield row | timed(lambda: ratings.split(by=by), 3)[1] | {"work": f"split, {by}"}


def reading_with_pandas(data):
    timing = timed(lambda: pd.read_csv(csv_file(data)), 3)[1]
    yield timing | {"work": "read CSV", "data": data, "contender": "pandas"}


def reading_netflix(data, contender):
    path = netflix_file(data)
    read = {
        "cflib": lambda: read_netflix([path], None),
        "pandas": lambda: pd.read_csv(path, names=["user", "rating", "date"]),
    }
    read_netflix([netflix_file("ml-1m")], None)  # compiles, the first time
    yield timed(read[contender], 3)[1] | {
        "work": "read Netflix text",
        "data": data,
        "contender": contender,
    }


def model_steps(data, name, cap):
    """A step that would outlast `cap` seconds is estimated from smaller inputs, and marked."""
    train, probe = ratings_of(data).split(seed=0)
    row, model = {"data": data, "contender": "cflib", "model": name}, find_model(name)()
    _warm_up(model, train)
    estimate = _estimated_fit(model, train, cap)
    fitted, timing = _capped(lambda: model.clone().fit(train), estimate, cap)
    yield row | timing | {"work": "fit"}
    if fitted is None:
        return
    fit_seconds, pairs = timing["seconds"], probe.to_frame()

    def predict(share):
        part = pairs[_some_users(probe, share)] if share < 1 else pairs
        return fitted.predict(part["user"], part["item"], part.get("time"))

    def evaluate(share):
        return cflib.evaluate(fitted, probe.take(_some_users(probe, share)) if share < 1 else probe)

    def recommend(share):
        return fitted.recommend(train.user_ids[:: round(1 / share)])

    for step in (predict, evaluate, recommend):
        step(1 / 1000)
        estimate = 100 * timed(lambda: step(1 / 100))[1]["seconds"]
        result, timing = _capped(lambda: step(1), estimate, cap)
        measured = dict(result) if step is evaluate and result else {}
        yield row | timing | {"work": step.__name__, "rmse": measured.get("rmse")}
    if model.search_space(train):
        timing = _capped(
            lambda: cflib.tune(model, train, budget=TRIALS), TRIALS * fit_seconds, cap
        )[1]
        yield row | timing | {"work": f"tune, {TRIALS} trials"}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.npz"
        timing = timed(lambda: fitted.save(path))[1]
        yield row | timing | {"work": "save", "note": f"{path.stat().st_size / 1e6:.0f} MB"}
        yield row | timed(lambda: cflib.load_model(path))[1] | {"work": "load"}


def large_fit(data, name):
    """Fit and evaluate, with a probe as small as Netflix's. Factor models run three epochs,
    beside validation data, which takes the memory that their default fit does."""
    train, probe = ratings_of(data).split(probe=0.014, seed=0)
    row, model = {"data": data, "contender": "cflib", "model": name}, find_model(name)()
    has_epochs = "epochs" in model.get_params()
    model = model.clone(epochs=3) if has_epochs else model
    _warm_up(model, train)
    timing = timed(lambda: model.fit(*model.validation_split(train) if has_epochs else [train]))[1]
    yield row | timing | {"work": "large fit"}
    if has_epochs:
        yield row | {"work": "large epoch", "seconds": model.history["seconds"].diff().median()}
    measured, timing = timed(lambda: cflib.evaluate(model, probe))
    yield row | timing | {"work": "large evaluate", "rmse": measured.get("rmse")}
    if name == "SVD":
        pairs = probe.to_frame()
        timing = timed(lambda: model.predict(pairs["user"], pairs["item"]), 3)[1]
        yield row | timing | {"work": "large predict"}


def command_line(data, name, cold):
    """Whole commands. Cold ones start from an empty cache, so they compile what they use."""
    with tempfile.TemporaryDirectory() as folder:
        saved, ratings = Path(folder) / "model.npz", csv_file(data)
        variables = {"CFLIB_CACHE": folder} if cold else {}
        for words in (
            ["fit", ratings, "--model", name, "--out", saved],
            ["predict", saved, ratings, "--out", Path(folder) / "predicted.parquet"],
            ["recommend", saved, "--all", "--out", Path(folder) / "lists.parquet"],
        ):
            timing = _python(["-m", "cflib", *words], variables)
            work = f"cflib {words[0]}, {'cold' if cold else 'warm'}"
            yield timing | {"work": work, "data": data, "contender": "cflib", "model": name}


def start_up():
    first_fit = "import cflib; cflib.SVD().fit(cflib.Ratings.from_arrays([1, 2], [1, 1], [3, 4]))"
    for work, words in (
        ("import numba, pandas", ["-c", "import numba, pandas"]),
        ("import cflib", ["-c", "import cflib"]),
        ("from cflib import SVD", ["-c", "from cflib import SVD"]),
        ("cflib --help", ["-m", "cflib", "--help"]),
        ("first SVD fit, warm", ["-c", first_fit]),
    ):
        yield _python(words, {}, repeats=7) | {"work": work, "contender": "cflib"}
    with tempfile.TemporaryDirectory() as folder:
        timing = _python(["-c", first_fit], {"CFLIB_CACHE": folder})
        yield timing | {"work": "first SVD fit, cold", "contender": "cflib"}


def _python(words, variables, repeats=1):
    command, environment = [sys.executable, *map(str, words)], os.environ | variables
    options = {"env": environment, "check": True, "capture_output": True}
    return timed(lambda: subprocess.run(command, **options), repeats)[1] | {"is_command": True}


def _some_users(ratings, share):
    return ratings.users % round(1 / share) == 0


def _warm_up(model, train):
    few = cflib.Ratings.from_frame(train.take(slice(2000)).to_frame())
    fitted = model.clone().fit(few)
    fitted.recommend(few.user_ids[:2])
    cflib.evaluate(fitted, few)


def _estimated_fit(model, train, cap):
    """A power law, at least linear, through the times for 1/64 and 1/16 of the users."""
    if len(train) < 2_000_000:
        return 0.0
    parts = (train.take(_some_users(train, share)).to_frame() for share in (1 / 64, 1 / 16))
    small, large = (
        _capped(lambda part=part: model.clone().fit(part), 0, cap)[1]["seconds"] for part in parts
    )
    return large * float(np.clip(large / small, 4, 16)) ** 2


def _capped(action, estimate, cap):
    """Estimates are rough, so an action is tried unless it is expected to take twice the cap."""
    if estimate > 2 * cap:
        return None, {"seconds": estimate, "note": "estimated"}
    try:
        with time_limit(cap):
            return timed(action)
    except OutOfTime:
        return None, {"seconds": max(estimate, cap), "note": "estimated; stopped at the cap"}
