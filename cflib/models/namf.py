"""Neighbourhood-aware matrix factorisation (Töscher, Jahrer and Legenstein 2008)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
lazy from scipy.sparse import csr_array

from cflib.data.grouping import Groups, group_rows
from cflib.data.ratings import Ratings
from cflib.metrics.tally import Judge, as_loss, main_measures
from cflib.models.base import Model
from cflib.models.similarity import Similarities, grouped
from cflib.models.svd import SVD
from cflib.models.training import Guide
from cflib.models.vectors import catalogue_scores, item_panels, pair_scores
from cflib.runtime.checks import number, whole_number
from cflib.runtime.kernel import F32, F64, I32, I64, F32x2, I32x2, MutF32x2, MutF64, MutI32, kernel
from cflib.runtime.parallel import run, spans
from cflib.search.searches import coordinate_search
from cflib.search.space import Parameter

LIST_SHRINKAGE = 100.0  # the α by which the J best are picked, before any is tuned
_SIDE_MIXING = {
    "alpha": Parameter(LIST_SHRINKAGE, 0, 1e5),
    "s": Parameter(15.0, 0, 1000),
    "b": Parameter(5.0, 0, 100),
    "gamma": Parameter(2.0, 0, 20),
    "beta": Parameter(0.5, 0, 1000),
    "delta": Parameter(0.5, 0, 5),
}
MIXING = {f"{side}_{key}": each for side in ("item", "user") for key, each in _SIDE_MIXING.items()}
MIXING["delta"] = Parameter(0.1, 0, 5)
MAX_TUNING_RATINGS = 100_000
PAIRS_PER_TASK = 1 << 15

Evidence = tuple[F32x2, I32]  # for each pair: the J neighbours' residuals, and how many are real


class NAMF(Model):
    r"""A matrix factorisation, mixed with each item's and each user's J best neighbours.

    An `SVD` is trained first, with its own loss and update, and predicts :math:`m_{ui}`. It stands
    in for every neighbour's rating that is unknown. On the item side, and likewise the user side:

    .. math::
        c_{ij} = \sigma\Big(s \frac{n_{ij} \rho_{ij}}{n_{ij} + \alpha} - b\Big)^\gamma, \qquad
        \hat r_{ui}^\text{item} = \frac{\sum_j c_{ij} r_{uj}}{\sum_j c_{ij}}

    ρ is Pearson's correlation of what the biases leave, over n common raters. The mix is:

    .. math::
        \hat r_{ui} = \frac{S^\delta m_{ui} + w_\text{item} \hat r_{ui}^\text{item}
        + w_\text{user} \hat r_{ui}^\text{user}}{S^\delta + w_\text{item} + w_\text{user}},
        \qquad w_\text{side} = \beta_\text{side} S_\text{side}^{\delta_\text{side}}

    S is the smaller of the user's and the item's rating count, and :math:`S_\text{side}` counts a
    side's neighbours whose rating is known. A side with none is left out. The 13 parameters are
    tuned on validation data by coordinate search, and those in use are `mixing_`.

    Parameters
    ----------
    factors, epochs, seed
        Those of the `SVD`, which is kept as `svd_`.
    neighbors : int
        The number J of neighbours on each side.
    center : bool
        Use :math:`m_{ui} + r_{uj} - m_{uj}` for a neighbour's rating, so that it passes on only
        what the factorisation missed. False gives the talk's form.
    mixing : dict, optional
        All 13 parameters, named as in `mixing_`, if they are known.
    budget : int
        The most settings that the search tries.
    """

    min_ratings = 5

    def __init__(
        self,
        factors: int = 62,
        neighbors: int = 50,
        center: bool = True,
        epochs: int | None = None,
        mixing: Mapping[str, float] | None = None,
        budget: int = 200,
        seed: int = 0,
    ) -> None:
        self.factors, self.neighbors, self.center = factors, neighbors, center
        self.epochs, self.mixing, self.budget, self.seed = epochs, mixing, budget, seed

    def needs_validation(self) -> bool:
        return self.epochs is None or self.mixing is None

    def search_space(self, train: Ratings) -> dict[str, Parameter]:
        sizes = {"factors": self.factors, "neighbors": self.neighbors}
        return {
            key: Parameter(size, 1, max(256, size), integer=True) for key, size in sizes.items()
        }

    def learn(self, train: Ratings, guide: Guide) -> None:
        count = whole_number("neighbors", self.neighbors, 1, 10_000)
        budget = whole_number("budget", self.budget, 1)
        self.mixing_ = _checked(self.mixing)
        self.svd_ = SVD(self.factors, epochs=self.epochs, seed=self.seed)
        self.svd_.fit(train, guide.validation, guide.monitor, measure=guide.measure)
        self.history, self.chosen_ = self.svd_.history, dict(self.svd_.chosen_)
        users, items = train.users, train.items
        self.residuals_ = (train.values - self.svd_.score(users, items, None)).astype(np.float32)
        left = (train.values - self.score_unknown(users, items)).astype(np.float32)
        shape = (train.n_items, train.n_users)
        self.item_lists_ = _best_neighbors(items, users, left, shape, count)
        self.user_lists_ = _best_neighbors(users, items, left, shape[::-1], count)
        if self.mixing is None and guide.validation is not None:
            self.mixing_ = self.chosen_["mixing"] = self._tuned(guide, budget)

    def _tuned(self, guide: Guide, budget: int) -> dict[str, float]:
        """The neighbours' ratings are looked up once, so that a trial only weighs and mixes."""
        held: Any = guide.validation
        known_users, known_items = self.knows_users(held.user_ids), self.knows_items(held.item_ids)
        rows = np.flatnonzero(known_users[held.users] & known_items[held.items])
        if not len(rows):
            return self.mixing_
        held = held.take(np.random.default_rng(self.seed).permutation(rows)[:MAX_TUNING_RATINGS])
        judge = Judge(held.users, held.n_users, held.values, self.threshold_)
        users, items = held.users[judge.order], held.items[judge.order]
        found = self.svd_.score(users, items, None), self._evidence(users, items)

        def loss(mixing: dict[str, float]) -> float:
            scores = self._score_pairs(users, items, *found, self._weighed(mixing), mixing)
            measures = main_measures(judge.tally(scores, self.scale_))
            return as_loss(guide.measure, measures.get(guide.measure, np.nan))

        return coordinate_search(loss, MIXING, budget).best

    def score(self, users: I32, items: I32, times: I64 | None) -> F64:
        def part(start: int, stop: int) -> F64:
            pairs = users[start:stop], items[start:stop]
            found = self.svd_.score(*pairs, None), self._evidence(*pairs)
            return self._score_pairs(*pairs, *found, sides, self.mixing_)

        sides, _ = self._sides, self._groups  # built once, not by each thread
        return np.concatenate(run(part, spans(len(users), PAIRS_PER_TASK)))

    def score_catalogue(self, users: I32) -> F64:
        """An unknown rating leaves no residual, so both sides are products of sparse matrices."""
        (item, user), residuals = self._sides, self._sparse_residuals
        factorised = self.svd_.score_catalogue(users)
        pairs = zip(residuals, item.matrices, user.matrices, strict=True)
        sums = [(own[users] @ by_item.T, by_user[users] @ own) for own, by_item, by_user in pairs]
        means, counts = ([side.toarray() for side in each] for each in sums)
        if self.center:
            means = [mean + factorised for mean in means]
        else:
            svd = self.svd_
            scale = len(self.item_ids_), svd.offset_, svd.unit_
            means[0] += catalogue_scores(svd.user_vectors_[users], item.panels, *scale)
            means[1] += catalogue_scores(user.vectors[users], svd._panels, *scale)
        support = np.minimum(self.user_counts_[users, None], self.item_counts_)
        return _mixed(factorised, support, means, counts, self.mixing_)

    def score_newcomer(self, items: I32, values: F32) -> F64:
        """A newcomer has no list of similar users, so only the item side is mixed in."""
        factorised = np.asarray(self.svd_.score_newcomer(items, values), np.float64)
        residuals, rated = np.zeros((2, len(factorised)))
        residuals[items], rated[items] = values - factorised[items], 1
        weights, links = self._sides[0].matrices
        mean = weights @ residuals + (factorised if self.center else weights @ factorised)
        support = np.minimum(len(items), self.item_counts_)
        return _mixed(factorised, support, [mean], [links @ rated], self.mixing_)

    def score_similarity(self, item: int) -> Any:
        return self.svd_.score_similarity(item)

    def check_state(self) -> None:
        super().check_state()
        fits = len(self.residuals_) == len(self.rated_users_)
        for (codes, *others), ids, svd_ids in (
            (self.item_lists_, self.item_ids_, self.svd_.item_ids_),
            (self.user_lists_, self.user_ids_, self.svd_.user_ids_),
        ):
            fits &= len(codes) == len(ids) == len(svd_ids)
            fits &= all(other.shape == codes.shape for other in others)
            fits &= bool(((codes >= 0) & (codes < len(ids))).all())
        if not fits:
            raise ValueError("its neighbour lists do not match its ids")

    def _evidence(self, users: I32, items: I32) -> list[Evidence]:
        by_user, by_item = self._groups
        return [
            _look_up(self.item_lists_[0], items, users, by_user),
            _look_up(self.user_lists_[0], users, items, by_item),
        ]

    def _score_pairs(
        self,
        users: I32,
        items: I32,
        factorised: F64,
        evidence: list[Evidence],
        sides: Sequence[_Side],
        mixing: Mapping[str, float],
    ) -> F64:
        item, user = sides
        means = [item.average(items, evidence[0][0]), user.average(users, evidence[1][0])]
        if self.center:
            means = [mean + factorised for mean in means]
        else:  # a mean of the factorisation's predictions is its prediction for the mean vector
            svd = self.svd_
            pairs = users, items, svd.offset_, svd.unit_
            means[0] += pair_scores(svd.user_vectors_, item.vectors, *pairs)
            means[1] += pair_scores(user.vectors, svd.item_vectors_, *pairs)
        support = np.minimum(self.user_counts_[users], self.item_counts_[items])
        return _mixed(factorised, support, means, [counts for _, counts in evidence], mixing)

    def _weighed(self, mixing: Mapping[str, float]) -> list[_Side]:
        return [
            _Side(lists[0], _weights(lists[1], lists[2], mixing, name), vectors)
            for name, lists, vectors in (
                ("item", self.item_lists_, self.svd_.item_vectors_),
                ("user", self.user_lists_, self.svd_.user_vectors_),
            )
        ]

    @cached_property
    def _sides(self) -> list[_Side]:
        return self._weighed(self.mixing_)

    @cached_property
    def _groups(self) -> tuple[Groups, Groups]:
        users, items = self.rated_users_, self.rated_items_
        by_user = grouped(users, len(self.user_ids_), items, self.residuals_)
        return by_user, grouped(items, len(self.item_ids_), users, self.residuals_)

    @cached_property
    def _sparse_residuals(self) -> tuple[Any, Any]:
        return _with_pattern(self._groups[0], len(self.item_ids_))


@dataclass
class _Side:
    """The items' or the users' neighbours, with weights that add up to 1."""

    neighbors: I32x2
    weights: F32x2
    own_vectors: F32x2

    def average(self, owners: I32, residuals: F32x2) -> F64:
        means = np.empty(len(owners))
        _weighted_sums(self.weights, owners, residuals, means)
        return means

    @cached_property
    def matrices(self) -> tuple[Any, Any]:
        size, count = self.neighbors.shape
        rows = Groups(np.arange(size + 1) * count, self.neighbors.ravel(), self.weights.ravel())
        return _with_pattern(rows, size)

    @cached_property
    def vectors(self) -> F32x2:
        """The weighted mean of each owner's neighbours' vectors."""
        return np.ascontiguousarray(self.matrices[0] @ self.own_vectors)

    @cached_property
    def panels(self) -> F32x2:
        return item_panels(self.vectors)


def _with_pattern(rows: Groups, columns: int) -> tuple[Any, Any]:
    """A SciPy matrix, and the same with 1 in place of every stored value."""
    offsets, others, values = rows
    shape = (len(offsets) - 1, columns)
    ones = np.ones_like(values)
    return csr_array((values, others, offsets), shape), csr_array((ones, others, offsets), shape)


def _checked(mixing: Mapping[str, float] | None) -> dict[str, float]:
    if mixing is None:
        return {name: each.start for name, each in MIXING.items()}
    if not isinstance(mixing, Mapping) or set(mixing) != set(MIXING):
        raise ValueError(f"mixing must be a dict with these keys: {', '.join(MIXING)}.")
    return {name: number(name, mixing[name], each.low, each.high) for name, each in MIXING.items()}


def _best_neighbors(
    owners: I32, contexts: I32, values: F32, shape: tuple[int, int], count: int
) -> list[Any]:
    table = Similarities(owners, contexts, values, shape, "pearson")
    return list(table.best(count, LIST_SHRINKAGE))


def _weights(correlations: F32x2, supports: F32x2, mixing: Mapping[str, float], side: str) -> F32x2:
    """c / Σ c, by way of logarithms, since every c in a list may be tiny."""
    alpha, s, b, gamma = (float(mixing[f"{side}_{key}"]) for key in ("alpha", "s", "b", "gamma"))
    x = s * correlations * supports / np.maximum(supports + alpha, 1) - b
    logs = gamma * (np.minimum(x, 0) - np.log(1 + np.exp(-np.minimum(np.abs(x), 30))))
    top = logs.max(axis=1, keepdims=True, initial=-np.inf)
    weights = np.exp(np.maximum(logs - top, -40))  # below that, floats turn slow
    return weights / weights.sum(axis=1, keepdims=True)


def _mixed(
    factorised: F64, support: I64, means: list[Any], counts: list[Any], mixing: Mapping[str, float]
) -> F64:
    """The support-weighted mix. Supports are small whole numbers, so their powers are looked up."""
    weights = (np.maximum(np.arange(support.max() + 1.0), 1) ** mixing["delta"])[support]
    total = weights * factorised
    for side, mean, count in zip(("item", "user"), means, counts, strict=False):
        powers = mixing[f"{side}_beta"] * np.arange(count.max() + 1.0) ** mixing[f"{side}_delta"]
        powers[0] = 0
        weight = powers[count.astype(np.intp)]
        total += weight * mean
        weights += weight
    return total / weights


def _look_up(lists: I32x2, owners: I32, contexts: I32, by_context: Groups) -> Evidence:
    residuals = np.empty((len(owners), lists.shape[1]), np.float32)
    counts = np.zeros(len(owners), np.int32)
    order = group_rows(contexts, len(by_context.offsets) - 1)[1]
    _find_residuals(order, owners, contexts, lists, *by_context, residuals, counts)
    return residuals, counts


@kernel
def _find_residuals(
    pairs: I32,
    owners: I32,
    contexts: I32,
    lists: I32x2,
    offsets: I64,
    members: I32,
    values: F32,
    residuals: MutF32x2,
    counts: MutI32,
) -> None:
    """Pairs come by rising context, so a position before the context's own is a stale one."""
    positions, context = np.full(len(lists), -1, np.int64), -1
    for pair in pairs:
        if contexts[pair] != context:
            context = contexts[pair]
            for at in range(offsets[context], offsets[context + 1]):
                positions[members[at]] = at
        for k, neighbor in enumerate(lists[owners[pair]]):
            is_rated = positions[neighbor] >= offsets[context]
            residuals[pair, k] = values[positions[neighbor]] if is_rated else 0
            counts[pair] += is_rated


@kernel
def _weighted_sums(weights: F32x2, owners: I32, residuals: F32x2, sums: MutF64) -> None:
    for pair, owner in enumerate(owners):
        total = np.float32(0)
        for k in range(residuals.shape[1]):
            total += weights[owner, k] * residuals[pair, k]
        sums[pair] = total
