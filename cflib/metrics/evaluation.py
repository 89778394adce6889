"""Measuring predictions against held-out ratings (thesis chapter 3)."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
import pandas as pd

from cflib.data.ratings import Ratings, as_ratings
from cflib.metrics.tally import (
    ERROR_MEASURES,
    HIGHS,
    MAIN_MEASURES,
    PAIRS,
    WRONG_PAIRS,
    Judge,
    UndefinedMeasure,
    pooled,
)
from cflib.runtime.checks import one_of, whole_number
from cflib.runtime.kernel import F64, I32, I64

MEASURES = (*ERROR_MEASURES, "auc", "ar", "ncg", "ndcg")


class Fitted(Protocol):
    """What the measures need from a fitted model."""

    predicts_ratings: bool
    user_ids_: pd.Index
    item_ids_: pd.Index
    scale_: tuple[float, float]
    threshold_: float

    def score_pairs(self, users: I32, items: I32, times: I64 | None = None) -> F64: ...


class Measures(dict[str, float]):
    """Measures by name. An undefined one is left out, and `undefined` holds the reason."""

    def __init__(self) -> None:
        self.undefined: dict[str, str] = {}

    def __missing__(self, measure: str) -> float:
        reason = self.undefined.get(measure, "it was not among the measures asked for")
        raise UndefinedMeasure(f"{measure} is undefined: {reason}.")

    def __repr__(self) -> str:
        reasons = "".join(f"; {name} undefined: {why}" for name, why in self.undefined.items())
        return super().__repr__() + reasons


class HeldOut:
    """Held-out ratings, prepared for measuring many fits on the same training set.

    `ratings` holds them on the model's codes, in the order that `Judge` wants.
    """

    def __init__(self, ratings: Any, model: Fitted) -> None:
        ratings = as_ratings(ratings).recoded(model.user_ids_, model.item_ids_)
        declared = ratings.declared_threshold is not None or ratings.declared_scale is not None
        self.threshold = ratings.threshold if declared else model.threshold_
        self.judge = Judge(ratings.users, ratings.n_users, ratings.values, self.threshold)
        self.ratings = ratings.take(self.judge.order)

    def scores(self, model: Fitted) -> F64:
        """The model's unclipped score for each of `ratings`."""
        return model.score_pairs(self.ratings.users, self.ratings.items, self.ratings.times)

    def tally(self, model: Fitted) -> F64:
        """Per-user sums, from which `pooled` and `main_measures` give the measures."""
        return self.judge.tally(self.scores(model), _clipping(model))


def evaluate(
    model: Fitted,
    probe: Ratings | pd.DataFrame,
    measures: str | Sequence[str] = MAIN_MEASURES,
    *,
    per_user: bool = False,
    top: int = 10,
) -> Measures:
    """Measure a fitted model on held-out ratings.

    Errors use predictions clipped to the scale, and rankings use unclipped scores. The result maps
    each name to its value. Asking it for an undefined measure raises an error that says why.

    Parameters
    ----------
    measures : names
        Any of rmse, mae, mse, nmae, auc, ar, ncg and ndcg.
    per_user : bool
        Give AUC and AR as equations 3.5 and 3.10 write them, as means over users. The default
        pools the counts, which is what reproduces the thesis's tables.
    top : int
        The list length p of NCG and NDCG.
    """
    held = HeldOut(probe, model)
    return _measure(held.judge, held.scores(model), _clipping(model), measures, per_user, top)


def measure_scores(
    ratings: Ratings | pd.DataFrame,
    scores: Any,
    measures: str | Sequence[str] = MEASURES,
    *,
    per_user: bool = False,
    top: int = 10,
) -> Measures:
    """Like `evaluate`, for predictions from anywhere: one for each rating, in the same order."""
    ratings, scores = as_ratings(ratings), np.asarray(scores, dtype=np.float64)
    if scores.shape != (len(ratings),) or not np.isfinite(scores).all():
        raise ValueError(f"Expected a finite score for each of the {len(ratings):,} ratings.")
    judge = Judge(ratings.users, ratings.n_users, ratings.values, ratings.threshold)
    scale = ratings.declared_scale or (-np.inf, np.inf)
    return _measure(judge, scores[judge.order], scale, measures, per_user, top)


def _clipping(model: Fitted) -> tuple[float, float] | None:
    return model.scale_ if model.predicts_ratings else None


def _measure(
    judge: Judge,
    scores: F64,
    scale: tuple[float, float] | None,
    measures: str | Sequence[str],
    per_user: bool,
    top: int,
) -> Measures:
    tally = judge.tally(scores, scale)
    sums, result = tally.sum(axis=0), Measures()
    width = scale[1] - scale[0] if scale else 0.0
    for name in [measures] if isinstance(measures, str) else measures:
        one_of("measure", name, MEASURES)
        if name in ERROR_MEASURES and scale is None:
            result.undefined[name] = "the model ranks items and predicts no ratings"
        elif name == "nmae" and not 0 < width < np.inf:
            result.undefined[name] = "it needs a scale with a lowest and a higher highest rating"
        elif name in ("auc", "ar") and not sums[PAIRS]:
            result.undefined[name] = "no user has both a high and a low held-out rating"
        elif name in ("ncg", "ndcg") and not sums[HIGHS]:
            result.undefined[name] = "no held-out rating is high"
        elif name in ("ncg", "ndcg"):
            result[name] = _gain(judge, scores, whole_number("top", top, 1), name == "ndcg")
        elif name == "nmae":
            result[name] = float(pooled("mae", sums)) / width  # equation 3.2
        elif per_user and name == "auc":
            result[name] = float(np.nanmean(pooled("auc", tally)))
        elif per_user and name == "ar":
            # A high item's rank also counts the high items above it: (|H| - 1) / 2 on average.
            highs, wrong = tally[tally[:, HIGHS] > 0][:, [HIGHS, WRONG_PAIRS]].T
            result[name] = float(np.mean((highs + 1) / 2 + wrong / highs))
        else:
            result[name] = float(pooled(name, sums))
    return result


def rank_weights(ranks: Any) -> F64:
    """The discount of equation 3.8, which leaves ranks 1 and 2 whole."""
    return 1 / np.log2(np.maximum(ranks, 2))


def _gain(judge: Judge, scores: F64, top: int, discounted: bool) -> float:
    """NCG (3.7) or NDCG (3.9), averaged over the users who have a high item."""
    sizes = np.diff(judge.offsets)
    users, is_low = np.divmod(np.repeat(np.arange(len(sizes)), sizes), 2)
    ranks = np.arange(len(users)) - judge.offsets[2 * users] + 1
    weights = (ranks <= top) * (rank_weights(ranks) if discounted else 1.0)
    ideal = np.bincount(users, weights * (1 - is_low))  # the judge's order is an ideal one
    order = np.lexsort((-scores, users))
    # Tied items share their relevance, which is the mean over every order of the tie.
    ties = np.cumsum(np.r_[False, (np.diff(scores[order]) != 0) | (np.diff(users) != 0)])
    relevance = (np.bincount(ties, 1 - is_low[order]) / np.bincount(ties))[ties]
    gain = np.bincount(users, weights * relevance)
    return float(np.mean(gain[ideal > 0] / ideal[ideal > 0]))
