"""Learned similarities in factorised form, C = PᵀQ (Töscher, Jahrer and Legenstein 2008)."""

from typing import Any

import numpy as np

from cflib.data.grouping import Groups, group_rows
from cflib.data.ratings import Ratings
from cflib.models.learned_knn import PAIRS_PER_TASK, TrainedNeighbors
from cflib.models.simd import LANES, dot, load, padded_rows, splat, store
from cflib.models.training import Guide
from cflib.models.vectors import cosines
from cflib.runtime.checks import one_of, whole_number
from cflib.runtime.kernel import F32, F64, I32, I64, F32x2, MutF32, MutF32x2, MutF64, inline, kernel
from cflib.runtime.memory import require_memory
from cflib.runtime.parallel import balanced_spans, run
from cflib.runtime.streams import random_below, stream_key

START_DEVIATION = 0.05
Q_SPEED = 10.0
USER_SAMPLE = 200
PREDICTION_SAMPLES = 10  # a prediction takes this many times the neighbours of an update


class FactorizedKNN(TrainedNeighbors):
    r"""`LearnedKNN` with each similarity a product of two vectors, for items or for users.

    Memory is linear in users + items. With N all the other items that u rated, and m the mean
    rating, the prediction, loss and update are:

    .. math::
        c_{ij} = \mathbf p_i^T \mathbf q_j, \qquad \hat r_{ui} =
        \frac{\beta m + \sum_{j \in N} c_{ij} r_{uj}}{\beta + \sum_{j \in N} |c_{ij}|}

    .. math::
        E = \sum_{u, i} (\hat r_{ui} - r_{ui})^2 + \gamma (\|\mathbf P\|^2 + \|\mathbf Q\|^2)

    .. math::
        g_j = \frac{(\hat r_{ui} - r_{ui}) (r_{uj} - \operatorname{sign}(c_{ij}) \hat r_{ui})}
        {\beta + \sum_{k \in N} |c_{ik}|}

    .. math::
        \mathbf p_i \leftarrow \mathbf p_i
        - \eta \Big(\sum_{j \in N} g_j \mathbf q_j + \gamma \mathbf p_i\Big)

    .. math::
        \mathbf q_j \leftarrow \mathbf q_j - 10 \eta (g_j \mathbf p_i + \gamma \mathbf q_j / |N|)

    Every similarity starts near 1. η is `learning_rate` divided by the number of the epoch, and
    the q take longer steps because they share each error among them.

    Parameters
    ----------
    factors : int
        K, the length of the vectors.
    side : {"item", "user"}
        "user" mirrors the model: N is then the other users who rated i.
    sample : int, optional
        An update uses at most this many of N, at random, and a prediction ten times as many.
        By default the item side uses all of N, and the user side 200.
    epochs, learning_rate, regularization, damping, level, seed
        As in `LearnedKNN`.
    """

    def __init__(
        self,
        factors: int = 16,
        side: str = "item",
        epochs: int | None = None,
        learning_rate: float = 0.15,
        regularization: float = 0.001,
        damping: float = 3.0,
        level: float | None = 1.0,
        sample: int | None = None,
        seed: int = 0,
    ) -> None:
        self.factors, self.side, self.sample = factors, side, sample
        self.epochs, self.learning_rate, self.regularization = epochs, learning_rate, regularization
        self.damping, self.level, self.seed = damping, level, seed

    def learn(self, train: Ratings, guide: Guide) -> None:
        factors = whole_number("factors", self.factors, 1, 10_000)
        self._store_values(train)
        by_context, size = self._by_context(), self._sides(train.n_users, train.n_items)[0]
        require_memory(4 * 8 * size * factors, repr(self), "Use fewer factors.")
        rng = np.random.default_rng(self.seed)
        self.p_, self.q_ = padded_rows(size, factors), padded_rows(size, factors)
        for matrix in (self.p_, self.q_):
            matrix[:, :factors] = rng.normal(0, START_DEVIATION, (size, factors))
            matrix[:, 0] += 1  # all similarities start near 1: the plain mean

        def visit(ratings: I32, epoch: int) -> float:
            fixed: Any = (*self._sides(train.users, train.items), self.values_, *by_context)
            key, (rate, *others) = stream_key(self.seed, epoch), self._settings()
            settings: Any = (self._sample(), key, rate / epoch, *others)
            return _descend(self.p_, self.q_, ratings, *fixed, *settings)

        contexts = self._sides(train.users, train.items)[1]
        pairs = np.minimum(np.diff(by_context.offsets), self._sample())[contexts]
        self._train(visit, pairs, [self.p_, self.q_], guide)

    def score(self, users: I32, items: I32, times: I64 | None) -> F64:
        means = self._means(*self._sides(users, items), self._by_context())
        return self._predictions(means, self.user_bias_[users], items)

    def score_newcomer(self, items: I32, values: F32) -> Any:
        if self.side == "user":
            return super().score_newcomer(items, values)
        own = Groups(np.array([0, len(items)], np.int64), items, self._standardised(values))
        everything = np.arange(len(self.p_), dtype=np.int32)
        means = self._means(everything, np.zeros_like(everything), own)
        return self._predictions(means, 0.0, everything)

    def score_similarity(self, item: int) -> Any:
        """The cosine of the vectors, but for the first column, which is near 1 in all."""
        if self.side == "user":
            return super().score_similarity(item)
        vectors = np.hstack([self.p_[:, 1:], self.q_[:, 1:]])
        return cosines(vectors, item)

    def check_state(self) -> None:
        super().check_state()
        size = len(self._sides(self.user_ids_, self.item_ids_)[0])
        if not self.p_.shape == self.q_.shape == (size, padded_rows(0, self.factors).shape[1]):
            raise ValueError("its factors do not match its ids")

    def _means(self, owners: I32, contexts: I32, groups: Groups) -> F64:
        order, means = group_rows(contexts, len(groups.offsets) - 1)[1], np.empty(len(owners))
        limit = PREDICTION_SAMPLES * self._sample()
        fixed = (owners, contexts, *groups, limit, *self._settings()[2:], self.p_, self.q_, means)
        work = np.r_[0, np.cumsum(np.minimum(np.diff(groups.offsets), limit)[contexts[order]])]
        run(_predict, [(order[a:b], *fixed) for a, b in balanced_spans(work, PAIRS_PER_TASK)])
        return means

    def _sides(self, of_users: Any, of_items: Any) -> tuple[Any, Any]:
        is_item = one_of("side", self.side, ("item", "user")) == "item"
        return (of_items, of_users) if is_item else (of_users, of_items)

    def _by_context(self) -> Groups:
        return self._by_user if self.side == "item" else self._by_item

    def _sample(self) -> int:
        if self.sample is not None:
            return whole_number("sample", self.sample, 1, 1 << 31)
        return USER_SAMPLE if self.side == "user" else len(self.item_ids_)


@inline
def _mean(
    p: F32x2,
    owner: int,
    q: F32x2,
    neighbors: I32,
    values: F32,
    damping: float,
    level: float,
    c: MutF32,
) -> tuple[Any, Any]:
    """The prediction and its denominator. Leaves the similarities in `c`."""
    for k in range(len(neighbors)):
        j: Any = np.uint32(neighbors[k])
        c[k] = dot(p, owner, q, j) if j != owner else 0
    total = weights = np.float32(0)
    for k in range(len(neighbors)):
        total, weights = total + c[k] * values[k], weights + abs(c[k])
    return (
        (total + damping * level) / (weights + damping) if weights > 0 else np.nan
    ), weights + damping


@kernel
def _descend(
    p: MutF32x2,
    q: MutF32x2,
    rows: I32,
    owners: I32,
    contexts: I32,
    ratings: F32,
    offsets: I64,
    members: I32,
    values: F32,
    sample: int,
    key: int,
    rate: float,
    regularization: float,
    damping: float,
    level: float,
) -> float:
    """Update on these ratings in turn. Returns the sum of the squared errors."""
    squares, c = 0.0, np.empty(min(sample, len(values)), np.float32)
    for row in rows:
        owner, start, stop = owners[row], offsets[contexts[row]], offsets[contexts[row] + 1]
        if stop - start > sample:  # groups are shuffled, so a stretch of one is a random sample
            start += random_below(key, row, stop - start - sample + 1)
            stop = start + sample
        neighbors, r = members[start:stop], values[start:stop]
        prediction, weights = _mean(p, owner, q, neighbors, r, damping, level, c)
        if np.isnan(prediction):
            continue
        error = prediction - ratings[row]
        squares += error * error
        step, estimate = np.float32(rate * error / weights), np.float32(prediction)
        for k in range(len(r)):
            c[k] = step * (r[k] - (estimate if c[k] >= 0 else -estimate)) * (neighbors[k] != owner)
        p_decay = np.float32(1 - rate * regularization)
        q_decay = np.float32(1 - rate * regularization * Q_SPEED / len(r))
        for column in range(0, p.shape[1], LANES):
            old_p, p_step = load(p, owner, column), splat(0.0)
            pull = old_p * Q_SPEED
            for k in range(len(r)):
                j = np.uint32(neighbors[k])
                old_q = load(q, j, column)
                p_step += old_q * c[k]
                store(q, j, column, old_q * q_decay - pull * c[k])
            store(p, owner, column, old_p * p_decay - p_step)
    return squares


@kernel
def _predict(
    pairs: I32,
    owners: I32,
    contexts: I32,
    offsets: I64,
    members: I32,
    values: F32,
    limit: int,
    damping: float,
    level: float,
    p: F32x2,
    q: F32x2,
    means: MutF64,
) -> None:
    c = np.empty(min(limit, len(values)), np.float32)
    for pair in pairs:
        start = offsets[contexts[pair]]
        own = slice(start, min(offsets[contexts[pair] + 1], start + limit))
        means[pair] = _mean(p, owners[pair], q, members[own], values[own], damping, level, c)[0]
