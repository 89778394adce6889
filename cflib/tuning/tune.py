"""Tuning a model's parameters on validation data."""

import time
from collections.abc import Callable
from math import inf
from typing import Any

import pandas as pd

from cflib.data.ratings import Ratings, as_ratings
from cflib.metrics.evaluation import HeldOut
from cflib.metrics.tally import UndefinedMeasure, as_loss, main_measures
from cflib.models.base import Model
from cflib.models.combinators import checked_model
from cflib.models.training import Diverged
from cflib.runtime.checks import number, one_of, whole_number
from cflib.runtime.parallel import OutOfTime, time_limit
from cflib.runtime.progress import progress
from cflib.search.objective import Found, Space, Spent
from cflib.search.searches import SEARCHES


def tune[Tuned: Model](
    model: Tuned,
    train: Ratings | pd.DataFrame,
    measure: str | None = None,
    validation: Ratings | pd.DataFrame | None = None,
    *,
    search: str | Callable[..., Found] = "nelder_mead_restarts",
    space: Space | None = None,
    budget: int = 40,
    seconds: float | None = None,
    seed: int = 0,
) -> tuple[Tuned, pd.DataFrame]:
    """Search for a model's best parameters, and return (a fitted model that has them, the trace).

    Validation data is cut from `train`, the way that the probe was cut. The best parameters are
    then frozen, and the model is refitted on all of `train`. `model` itself is not changed.

    The trace has a row for each setting: evaluation, seconds, the measure's value, its best value
    so far, and the parameters. A setting that diverged has the worst possible value.

    Parameters
    ----------
    measure : {"rmse", "mae", "auc", "ar"}, optional
        What to optimise: RMSE by default, or AUC for a model that only ranks.
    validation : optional
        Ratings to choose on instead. They are never trained on, and there is no refit.
    search : {"random_search", "coordinate_search", "nelder_mead", "nelder_mead_restarts"}
        Or a function that is called as they are.
    space : {name: Parameter}, optional
        What to vary. The default is the model's `search_space`.
    budget : int
        The most settings to try.
    seconds : float, optional
        Stop searching after this long. The first setting and the refit always finish.
    """
    train, measure = as_ratings(train), checked_model(model).checked_measure(measure)
    searcher = search if callable(search) else SEARCHES[one_of("search", search, SEARCHES)]
    deadline = inf if seconds is None else time.monotonic() + number("seconds", seconds, 0)
    inner, held = (
        model.validation_split(train) if validation is None else (train, as_ratings(validation))
    )
    space = model.search_space(inner) if space is None else space
    fit: Any = model.trials(inner, held, measure)
    best: Any = None
    best_loss, judge, failure = inf, None, None

    def loss(params: dict[str, Any]) -> float:
        nonlocal best, best_loss, judge, failure
        if best is not None and time.monotonic() > deadline:
            raise Spent
        bar.update()
        try:
            with time_limit(inf if best is None else deadline - time.monotonic()):
                fitted = fit(params)
                judge = judge or HeldOut(held, fitted)
                measured = main_measures(judge.tally(fitted))
        except Diverged as error:
            failure = error
            return inf
        except OutOfTime:
            if best is None or time.monotonic() < deadline:
                raise  # a caller's limit, not this one
            raise Spent from None
        if measure not in measured:
            raise UndefinedMeasure(
                f"Cannot tune for {measure}: no user has both a high and a low validation rating."
            )
        value = as_loss(measure, measured[measure])
        if value < best_loss:
            best, best_loss = fitted, value
        return value

    with progress(None, f"Tuning {type(model).__name__}", whole_number("budget", budget, 1)) as bar:
        trace = searcher(loss, space, budget=budget, seed=seed).trace
    if best is None:
        raise Diverged(f"Every setting that was tried diverged. The last: {failure}")
    trace[["value", "best"]] = as_loss(measure, trace[["value", "best"]])
    if validation is None:
        best, chosen = best.frozen(), best.chosen_
        fit = judge = None  # the refit needs their memory
        best.fit(train, measure=measure)
        best.chosen_ = chosen | best.chosen_
    return best, trace
