from dataclasses import replace

import numpy as np
import pytest

from cflib import GlobalEffects, Ratings, evaluate
from cflib.models import global_effects
from cflib.models.global_effects import SHRINKAGES

ALPHAS = [25, 7, 55, 15, 40, 50, 9, 9, 5, 5, 20, 30, 40, 0]


@pytest.fixture(scope="module")
def dated(ratings):
    years = np.random.default_rng(0).integers(1950, 2000, ratings.n_items).astype(np.float32)
    return replace(ratings, years=years).split(0.2)


def twin(train, probe, alphas):
    """The probe's scores after each effect, in plain pandas."""
    frames = [
        part.to_frame().astype({"rating": float}).assign(year=part.years[part.items].astype(float))
        for part in (train, probe)
    ]
    known = frames[0]

    def trait(side, column, how):
        table = known.groupby(side)[column].agg(how)
        return lambda frame: frame[side].map(table)

    def root(x):
        return lambda frame: np.sqrt(x(frame))

    def days(side):
        first = trait(side, "time", "min")
        return root(lambda frame: (frame["time"] - first(frame)).clip(lower=0) / 86_400)

    def one(frame):
        return frame["rating"] * 0 + 1

    effects = [
        ("item", one),
        ("user", one),
        ("user", days("user")),
        ("user", days("item")),
        ("item", days("item")),
        ("item", days("user")),
        ("user", trait("item", "rating", "mean")),
        ("user", root(trait("item", "rating", "size"))),
        ("item", trait("user", "rating", "mean")),
        ("item", root(trait("user", "rating", "size"))),
        ("item", trait("user", "year", "mean")),
        ("user", trait("item", "year", "mean")),
        ("user", trait("item", "rating", lambda r: r.std(ddof=0))),
        ("item", trait("user", "rating", lambda r: r.std(ddof=0))),
    ]
    scores = [np.full(len(frame), known["rating"].mean()) for frame in frames]
    for (owner, covariate), alpha in zip(effects, alphas, strict=True):
        by_owner = covariate(known).groupby(known[owner])
        centre = by_owner.mean() * (covariate is not one)
        x = covariate(known) - known[owner].map(centre)
        n, left = by_owner.size(), known["rating"] - scores[0]
        theta = (left * x).groupby(known[owner]).sum() / (x * x).groupby(known[owner]).sum()
        for frame, score in zip(frames, scores, strict=True):
            who = frame[owner]
            x = covariate(frame).clip(who.map(by_owner.min()), who.map(by_owner.max()))
            score += (who.map(theta * n / (n + alpha)) * (x - who.map(centre))).to_numpy()
        yield scores[1].copy()


@pytest.mark.parametrize("rows_per_task", [300, 10**6])
def test_every_prefix_matches_the_pandas_twin(dated, rows_per_task, monkeypatch):
    monkeypatch.setattr(global_effects, "ROWS_PER_TASK", rows_per_task)
    train, probe = dated
    for count, expected in enumerate(twin(train, probe, ALPHAS), 1):
        model = GlobalEffects(count, ALPHAS).fit(train)
        assert model.score_pairs(probe.users, probe.items, probe.times) == pytest.approx(expected)


def test_two_effects_by_hand():
    ratings = Ratings.from_arrays([1, 1, 2], ["a", "b", "a"], [5, 1, 3])
    # Mean 3; items +2/3 and -1; user 2 has the residual -2/3, which is halved.
    assert GlobalEffects(2, 1).fit(ratings).predict(2, "b") == pytest.approx(3 - 1 - 1 / 3)
    assert GlobalEffects(0).fit(ratings).predict(2, "b") == 3


def test_shrinkage_is_the_best_on_validation_data(dated):
    train, held = dated
    chosen = GlobalEffects(2).fit(train, held).chosen_["shrinkage"]

    def error(alpha):
        model = GlobalEffects(2, [chosen[0], alpha]).fit(train)
        return np.mean((model.score_pairs(held.users, held.items) - held.values) ** 2)

    assert chosen[1] == min(SHRINKAGES, key=error)


def test_history_follows_the_monitor(dated):
    train, probe = dated
    model = GlobalEffects().fit(train, monitor=probe)
    assert model.history["monitor_rmse"][1] == evaluate(GlobalEffects(2).fit(train), probe)["rmse"]
    assert model.skipped_ == []


def test_effects_without_their_data_are_skipped_and_marked(split):
    train, probe = split
    model = GlobalEffects().fit(replace(train, times=None), monitor=probe)
    history = model.history.set_index("effect")
    assert model.skipped_ == history.index[history["skipped"]].tolist() == [3, 4, 5, 6, 11, 12]
    assert history["monitor_rmse"][2] == history["monitor_rmse"][6]


def test_a_newcomer_is_scored_like_the_same_user_in_training(dated):
    train = replace(dated[0], times=None)
    model, own = GlobalEffects(14, ALPHAS).fit(train), train.take(train.users == 5)
    expected = model.score_catalogue(np.array([5], np.int32))[0]
    assert model.score_newcomer(own.items, own.values) == pytest.approx(expected)


def test_a_short_trend_is_not_extended():
    ratings = Ratings.from_arrays([1] * 4, range(4), [1, 2, 3, 4], 10**9 + np.arange(4) * 60)
    model, zeros = GlobalEffects(3, [1e12, 0, 0]).fit(ratings), np.zeros(2, np.int32)
    last, years_later = model.score_pairs(zeros, zeros, np.array([10**9 + 180, 2 * 10**9]))
    assert 3 < last == years_later < 4.5


@pytest.mark.parametrize("params", [{"effects": 15}, {"shrinkage": -1}, {"shrinkage": [1, 2]}])
def test_bad_parameters_are_named(split, params):
    with pytest.raises(ValueError, match=next(iter(params))):
        GlobalEffects(**params).fit(split[0])
