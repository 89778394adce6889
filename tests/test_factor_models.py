from dataclasses import replace

import numpy as np
import pytest
import twins_factor as twins
from samples import taste_ratings
from scipy.optimize import approx_fprime

import cflib
from cflib import AFM, SVD, RankSVD, Ratings, SVDpp
from cflib.models import blocks, factor_model
from cflib.runtime.parallel import threads

FACTOR_MODELS = [SVD, AFM, SVDpp, RankSVD]
ETA, LAMBDA = 0.01, 0.05


@pytest.fixture
def large_start(monkeypatch):
    """From the thesis's ±0.001, the factors would move too little to show a wrong update."""
    monkeypatch.setattr(factor_model, "THESIS_START", 0.5)


def start_of(model, train):
    return twins.parameters(model.clone(learning_rate=0, epochs=1).fit(train))


def assert_parameters_equal(actual, expected):
    for name, value in vars(expected).items():
        np.testing.assert_allclose(getattr(actual, name), value, atol=2e-5, err_msg=name)


@pytest.mark.parametrize(("factors", "min_block"), [(3, 10**6), (14, 100), (37, 100)])
def test_svd_matches_its_twin(ratings, large_start, monkeypatch, factors, min_block):
    monkeypatch.setattr(blocks, "MIN_BLOCK", min_block)
    monkeypatch.setattr(blocks, "MIN_BAND", 1)
    monkeypatch.setattr(blocks, "MAX_VISITS", 5)
    model = SVD(factors, ETA, LAMBDA, epochs=2, seed=3)
    expected = start_of(model, ratings)
    for _ in range(2):
        twins.svd_epoch(expected, ratings, ETA, LAMBDA, 3)
    assert_parameters_equal(twins.parameters(model.fit(ratings)), expected)
    u, i = ratings.users, ratings.items
    formula = expected.c + expected.d[u] + expected.e[i] + (expected.A[u] * expected.B[i]).sum(1)
    np.testing.assert_allclose(model.score_pairs(u, i), formula, atol=1e-4)


@pytest.mark.parametrize(
    "model",
    [SVDpp(20), SVDpp(3, exponent=1), AFM(20), AFM(4, algorithm=2), AFM(4, tied=True)],
    ids=repr,
)
def test_implicit_models_match_their_twin(ratings, large_start, model):
    model = model.clone(learning_rate=ETA, regularization=LAMBDA, epochs=2)
    expected = start_of(model, ratings)
    form = model.exponent, type(model) is SVDpp, getattr(model, "algorithm", 3) == 2
    for _ in range(2):
        twins.implicit_epoch(expected, ratings, ETA, LAMBDA, 0, *form)
    assert_parameters_equal(twins.parameters(model.fit(ratings)), expected)


def test_rank_svd_matches_its_twin(ratings, large_start):
    model = RankSVD(20, ETA, LAMBDA, epochs=2)
    expected = start_of(model, ratings)
    for epoch in (1, 2):
        twins.rank_epoch(expected, ratings, ETA, LAMBDA, 0, epoch)
    assert_parameters_equal(twins.parameters(model.fit(ratings)), expected)
    assert not expected.d.any() and not expected.e.any()


def test_rank_svd_draws_strict_pairs_of_one_user(ratings):
    matrix = ratings.to_sparse().toarray()
    users, low, high = twins.drawn_pairs(ratings, 0, 1).T
    assert len(users) > len(ratings) / 2
    assert (matrix[users, low] > 0).all() and (matrix[users, low] < matrix[users, high]).all()


@pytest.mark.parametrize(
    "model", [SVD(3), SVDpp(3), AFM(3), AFM(3, tied=True), RankSVD(3)], ids=repr
)
def test_a_small_epoch_follows_the_numerical_gradient(large_start, model):
    train, eta = taste_ratings(users=6, items=5, fill=0.8), 2e-4
    model = model.clone(learning_rate=eta, regularization=0, epochs=1)
    p, u, i = start_of(model, train), train.users, train.items
    moved = twins.parameters(model.fit(train))

    def loss():
        if not model.predicts_ratings:
            users, low, high = twins.drawn_pairs(train, 0, 1).T
            return np.exp((p.A[users] * (p.B[low] - p.B[high])).sum(1)).sum()
        whole = p.A + (twins.implicit_sums(p.F, model, 0.5) if hasattr(p, "F") else 0)
        return ((train.values - p.c - p.d[u] - p.e[i] - (whole[u] * p.B[i]).sum(1)) ** 2).sum() / 2

    for name in {SVD: "ABde", SVDpp: "ABFde", AFM: "BFde", RankSVD: "AB"}[type(model)]:
        array = getattr(p, name)
        before = array.copy()

        def loss_at(flat, array=array):
            array[...] = flat.reshape(array.shape)
            return loss()

        gradient = approx_fprime(before.ravel(), loss_at, 1e-7).reshape(array.shape)
        array[...] = before
        assert np.abs(gradient).max() > 0.3
        np.testing.assert_allclose((before - getattr(moved, name)) / eta, gradient, atol=0.02)


@pytest.mark.parametrize("model", [RankSVD(), RankSVD(8, 0.05, epochs=20)], ids=repr)
def test_rank_svd_ignores_a_monotone_transform_for_each_user(ratings, model):
    powers = 1 + ratings.users % 3
    warped = replace(ratings, values=ratings.values**powers - ratings.users, declared_scale=None)
    first, second = (model.clone().fit(each) for each in (ratings, warped))
    np.testing.assert_array_equal(first.user_vectors_, second.user_vectors_)
    np.testing.assert_array_equal(first.item_vectors_, second.item_vectors_)


def test_the_grid_holds_each_rating_once_and_its_rounds_share_no_row(ratings, monkeypatch):
    monkeypatch.setattr(blocks, "MIN_BLOCK", 30)
    monkeypatch.setattr(blocks, "MIN_BAND", 10)
    monkeypatch.setattr(blocks, "MAX_VISITS", 4)
    monkeypatch.setattr(blocks, "ROWS_PER_TASK", 500)
    grid = blocks.shuffle_into_blocks(ratings, 0)
    assert (grid.side, grid.laps) == (4, 3)
    trained = [row for diagonal in grid.diagonals() for span in diagonal for row in range(*span)]
    assert sorted(trained) == list(range(len(ratings)))
    rows = zip(ratings.users, ratings.items, ratings.values, strict=True)
    assert sorted(zip(grid.users, grid.items, grid.values, strict=True)) == sorted(rows)
    for diagonal in grid.diagonals():
        for column in (grid.users, grid.items):
            sets = [set(column[start:stop]) for start, stop in diagonal]
            assert sum(map(len, sets)) == len(set().union(*sets))
    spans, awaited = [span for diagonal in grid.diagonals() for span in diagonal], []
    for (start, stop), direct in zip(spans, grid.predecessors(), strict=True):
        awaited.append(set(direct).union(*(awaited[each] for each in direct)))
        for earlier, (first, end) in enumerate(spans[: len(awaited) - 1]):
            if any(
                {*codes[first:end]} & {*codes[start:stop]} for codes in (grid.users, grid.items)
            ):
                assert earlier in awaited[-1]


def test_rank_svd_validates_on_each_users_own_ranks(ratings):
    shares = (
        ratings.to_frame()
        .groupby("user")["rating"]
        .transform(lambda own: (own.rank() - 0.5) / len(own))
    )
    expected = ratings.residuals(shares).split_validation()
    for part, other in zip(RankSVD().validation_split(ratings), expected, strict=True):
        np.testing.assert_array_equal(part.values, other.values)


@pytest.mark.parametrize("kind", FACTOR_MODELS)
def test_data_large_enough_to_share_out_gives_the_same_bits_on_any_threads(kind):
    train, results = taste_ratings(users=900, items=850), []
    assert blocks.shuffle_into_blocks(train, 0).side == 2
    for count in (1, 2, 5):
        with threads(count):
            model = kind(factors=5, epochs=2).fit(train, monitor=train)
        results.append((model.user_vectors_.tobytes(), model.history["monitor_auc"].tolist()))
    assert results[0] == results[1] == results[2]


@pytest.mark.parametrize("kind", FACTOR_MODELS)
@pytest.mark.parametrize(("factor", "shift"), [(1, 0), (0.25, -0.25), (5, -15), (1250, -1250)])
def test_defaults_beat_biases_on_any_scale(split, kind, factor, shift):
    train, probe = (
        replace(part, values=part.values * factor + shift, declared_scale=None) for part in split
    )
    biases = cflib.evaluate(SVD(factors=0).fit(train), probe)
    measured = cflib.evaluate(kind().fit(train), probe)
    if kind is AFM:  # items were chosen at random, so it has only the biases to find
        assert measured["rmse"] < 1.02 * biases["rmse"]
    else:
        assert measured["auc"] > biases["auc"] + 0.1
        assert kind is RankSVD or measured["rmse"] < 0.75 * biases["rmse"]


@pytest.mark.parametrize("kind", FACTOR_MODELS)
def test_a_few_huge_ratings_leave_the_defaults_finite(kind):
    base = taste_ratings(users=400, items=300)
    values = np.where(np.arange(len(base)) % 5000 == 0, 700, 1)
    model = kind(epochs=50).fit(replace(base, values=values, declared_scale=None))
    assert np.abs(model.item_vectors_).max() < 10


@pytest.mark.parametrize("kind", FACTOR_MODELS)
def test_divergence_names_the_learning_rate(ratings, kind):
    with pytest.raises(ValueError, match="learning_rate=5"):
        kind(learning_rate=5, epochs=30).fit(ratings)


@pytest.mark.parametrize("kind", [SVD, SVDpp, RankSVD])
def test_a_newcomer_ranks_like_the_user_whose_ratings_they_gave(ratings, kind):
    model, agreements = kind().fit(ratings), []
    for user in range(20):
        own = ratings.take(ratings.users == user)
        scores = model.score_newcomer(own.items, own.values)
        agreements.append(np.corrcoef(scores, model.score_catalogue(own.users[:1])[0])[0, 1])
    assert np.median(agreements) > 0.93


@pytest.mark.parametrize(
    "params",
    [{"factors": -1}, {"factors": 2.5}, {"epochs": 0}, {"learning_rate": -1}, {"seed": "x"},
     {"regularization": np.nan}, {"algorithm": 4}, {"exponent": 2}, {"tied": "no"}],
    ids=str,
)  # fmt: skip
def test_a_bad_parameter_is_named(params):
    with pytest.raises(ValueError, match=next(iter(params))):
        AFM(**params).fit(Ratings.from_arrays([1, 2], [1, 1], [3, 4]))
