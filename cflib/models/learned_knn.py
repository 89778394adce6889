"""Item similarities learned by sign gradient descent (Töscher, Jahrer and Legenstein 2008)."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from cflib.data.grouping import Groups, group_rows
from cflib.data.ratings import Ratings
from cflib.models.base import Model
from cflib.models.training import Guide, run_epochs
from cflib.runtime.checks import number, whole_number
from cflib.runtime.kernel import F32, F64, I32, I64, F32x2, MutF32x2, MutF64, inline, kernel
from cflib.runtime.memory import require_memory
from cflib.runtime.parallel import balanced_spans, run, threads
from cflib.search.space import Parameter

MAX_EPOCHS = 12
PAIRS_PER_TASK = 10_000_000
INITIAL_SIMILARITY = 0.05


class TrainedNeighbors(Model):
    """What the learned and the factorised similarities share: all but the similarities."""

    min_ratings = 20
    epochs: int | None
    learning_rate: float
    regularization: float
    damping: float
    level: float | None
    seed: int

    def needs_validation(self) -> bool:
        return self.epochs is None

    def check_state(self) -> None:
        super().check_state()
        if self.values_.shape != self.rated_users_.shape:
            raise ValueError("its ratings do not match its codes")

    def search_space(self, train: Ratings) -> dict[str, Parameter]:
        starts = {
            name: getattr(self, name) for name in ("learning_rate", "regularization", "damping")
        }
        return {name: Parameter(start, 0, 100 * start) for name, start in starts.items() if start}

    def _settings(self) -> tuple[float, float, float, float]:
        """η, γ, β, and the stored values' mean m."""
        rate = number("learning_rate", self.learning_rate, 0)
        return (
            rate,
            number("regularization", self.regularization, 0),
            number("damping", self.damping, 0),
            (self.mean_ - self.offset_) / self.unit_,
        )

    def _store_values(self, train: Ratings) -> None:
        """Standardised, so that neither steps nor sums depend on the ratings' unit."""
        self.unit_, level = train.spread, self.level
        self.offset_ = 0.0 if level is None else train.mean - number("level", level) * self.unit_
        self.values_ = self._standardised(train.values)

    def _standardised(self, values: F32) -> F32:
        return (values - np.float32(self.offset_)) / np.float32(self.unit_)

    def _train(
        self,
        visit: Callable[[I32, int], float],
        pair_counts: I64,
        state: Sequence[np.ndarray],
        guide: Guide,
    ) -> None:
        """Each epoch, call `visit(rows, epoch)` on all rows of `pair_counts`, in a random order."""
        seed = whole_number("seed", self.seed)

        def step(epoch: int) -> float:
            order = np.random.default_rng([seed, epoch]).permutation(len(pair_counts))
            cuts = balanced_spans(np.r_[0, np.cumsum(pair_counts[order])], PAIRS_PER_TASK)
            with threads(1):  # every update changes similarities that the next one reads
                errors = run(visit, [(order[a:b].astype(np.int32), epoch) for a, b in cuts])
            return self.unit_ * np.sqrt(sum(errors) / len(self.values_))

        limit = MAX_EPOCHS if self.epochs is None else self.epochs
        self.history, kept = run_epochs(
            self, step, state, guide, epochs=limit, patience=2, learning_rate=self.learning_rate
        )
        if guide.validation is not None:
            self.chosen_["epochs"] = kept

    def _predictions(self, means: F64, user_bias: Any, items: Any) -> F64:
        """In the ratings' units. Without a weighted neighbour, predict the biases."""
        biases = self.mean_ + user_bias + self.item_bias_[items]
        return np.where(np.isnan(means), biases, self.offset_ + self.unit_ * means)

    @cached_property
    def _by_user(self) -> Groups:
        return self._shuffled_groups(self.rated_users_, len(self.user_ids_), self.rated_items_)

    @cached_property
    def _by_item(self) -> Groups:
        return self._shuffled_groups(self.rated_items_, len(self.item_ids_), self.rated_users_)

    def _shuffled_groups(self, keys: I32, count: int, others: I32) -> Groups:
        rows = np.random.default_rng(whole_number("seed", self.seed)).permutation(len(keys))
        offsets, order = group_rows(keys[rows], count)
        return Groups(offsets, others[rows[order]], self.values_[rows[order]])


class LearnedKNN(TrainedNeighbors):
    r"""Learn a symmetric items × items matrix of similarities that minimises the squared error.

    With N all the other items that u rated, the prediction, loss and update are:

    .. math::
        \hat r_{ui} = \frac{\beta m + \sum_{j \in N} c_{ij} r_{uj}}
        {\beta + \sum_{j \in N} |c_{ij}|}

    .. math::
        E = \sum_{u, i} (\hat r_{ui} - r_{ui})^2 + \gamma \sum_{j < k} c_{jk}^2

    .. math::
        c_{ij} \leftarrow c_{ij} - \eta \operatorname{sign}\big((\hat r_{ui} - r_{ui})
        (r_{uj} - \operatorname{sign}(c_{ij}) \hat r_{ui})\big) - \eta \gamma c_{ij}

    m is the mean rating, and every similarity starts at 0.05. Memory grows with the square of
    the items: for a large catalogue, use `FactorizedKNN`.

    Parameters
    ----------
    epochs : int, optional
        By default chosen on validation data, up to 12.
    learning_rate, regularization : float
        η and γ.
    damping : float
        β, which draws a prediction from few neighbours toward the mean. The talk has none.
    level : float or None
        Ratings are measured from this many standard deviations below their mean. Where zero lies
        matters, because a negative c pulls toward minus a rating, which is how the model learns
        that an item is poor. None takes the ratings as they are, as the talk does.
    seed : int
        Orders the ratings.
    """

    def __init__(
        self,
        epochs: int | None = None,
        learning_rate: float = 0.01,
        regularization: float = 0.01,
        damping: float = 0.2,
        level: float | None = 1.5,
        seed: int = 0,
    ) -> None:
        self.epochs, self.learning_rate, self.regularization = epochs, learning_rate, regularization
        self.damping, self.level, self.seed = damping, level, seed

    def learn(self, train: Ratings, guide: Guide) -> None:
        size = train.n_items
        # With validation data there is the best epoch's copy too, and briefly the one before.
        copies = 1 if guide.validation is None else 3
        job = f"LearnedKNN on {size:,} items"
        require_memory(4 * copies * size**2, job, "Use FactorizedKNN or ItemKNN instead.")
        self._store_values(train)
        self.similarities_ = np.full((size, size), INITIAL_SIMILARITY, np.float32)
        np.fill_diagonal(self.similarities_, 0)  # which leaves an item out of its own prediction

        def visit(items: I32, epoch: int) -> float:
            return _descend(
                items, *self._by_item, *self._by_user, *self._settings(), self.similarities_
            )

        pairs = np.bincount(train.items, train.user_counts[train.users], size).astype(np.int64)
        self._train(visit, pairs + size, [self.similarities_], guide)

    def score(self, users: I32, items: I32, times: I64 | None) -> F64:
        order, means = group_rows(items, len(self.item_ids_))[1], np.empty(len(users))
        fixed = (users, items, *self._by_user, self.similarities_, *self._settings()[2:], means)
        work = np.r_[0, np.cumsum(self.user_counts_[users[order]])]
        run(_predict, [(order[a:b], *fixed) for a, b in balanced_spans(work, PAIRS_PER_TASK)])
        return self._predictions(means, self.user_bias_[users], items)

    def score_catalogue(self, users: I32) -> F64:
        offsets, items, values = self._by_user
        own = (slice(offsets[user], offsets[user + 1]) for user in users)
        means = np.array([self._means(items[rows], values[rows]) for rows in own])
        return self._predictions(means, self.user_bias_[users, None], slice(None))

    def score_newcomer(self, items: I32, values: F32) -> F64:
        means = self._means(items, self._standardised(values))
        return self._predictions(means, 0.0, slice(None))

    def score_similarity(self, item: int) -> F32:
        return self.similarities_[item]

    def check_state(self) -> None:
        super().check_state()
        if self.similarities_.shape != (len(self.item_ids_),) * 2:
            raise ValueError("its similarities do not match its items")

    def _means(self, items: I32, values: F32) -> F64:
        sums = np.zeros((2, len(self.similarities_)), np.float32)
        _add_rows(self.similarities_, items, values, sums)
        (total, weights), (damping, level) = sums.astype(np.float64), self._settings()[2:]
        return (total + damping * level) / np.where(weights > 0, weights + damping, np.nan)


@inline
def _mean(row: F32, items: I32, values: F32, damping: float, level: float) -> Any:
    total = weights = np.float32(0)
    for k in range(len(items)):
        c = row[np.uint32(items[k])]
        total, weights = total + c * values[k], weights + abs(c)
    return (total + damping * level) / (weights + damping) if weights > 0 else np.nan


@kernel
def _descend(
    items: I32,
    item_offsets: I64,
    raters: I32,
    ratings: F32,
    offsets: I64,
    rated: I32,
    values: F32,
    rate: float,
    regularization: float,
    damping: float,
    level: float,
    similarities: MutF32x2,
) -> float:
    """Update on these items' ratings. An item's row stays in the cache, and is then mirrored."""
    squares, decay = 0.0, np.float32(1 - rate * regularization)
    for item in items:
        row = similarities[item]
        for at in range(item_offsets[item], item_offsets[item + 1]):
            own = slice(offsets[raters[at]], offsets[raters[at] + 1])
            neighbors, r = rated[own], values[own]
            prediction = np.float32(_mean(row, neighbors, r, damping, level))
            if np.isnan(prediction):
                continue
            error = prediction - ratings[at]
            squares += error * error
            step = np.float32(rate) * np.sign(error)
            for k in range(len(neighbors)):
                j = np.uint32(neighbors[k])
                slope = r[k] - (prediction if row[j] >= 0 else -prediction)
                row[j] = decay * row[j] - step * np.float32(int(slope > 0) - int(slope < 0))
            row[item] = 0
        for other in range(len(row)):
            similarities[other, item] = row[other]
    return squares


@kernel
def _predict(
    pairs: I32,
    users: I32,
    items: I32,
    offsets: I64,
    rated: I32,
    values: F32,
    similarities: F32x2,
    damping: float,
    level: float,
    means: MutF64,
) -> None:
    for pair in pairs:
        own = slice(offsets[users[pair]], offsets[users[pair] + 1])
        means[pair] = _mean(similarities[items[pair]], rated[own], values[own], damping, level)


@kernel
def _add_rows(similarities: F32x2, items: I32, values: F32, sums: MutF32x2) -> None:
    """The sums of `_mean` for every item at once, which symmetry makes sums of rows."""
    for k, j in enumerate(items):
        value = values[k]
        for i in range(sums.shape[1]):
            sums[0, i] += similarities[j, i] * value
            sums[1, i] += abs(similarities[j, i])
