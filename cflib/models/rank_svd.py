"""A factor model trained on the order of each user's ratings (thesis 4.6)."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from operator import call

import numpy as np
import pandas as pd

from cflib.data.grouping import group_rows
from cflib.data.ids import UNKNOWN
from cflib.data.ratings import Ratings
from cflib.models.blocks import shuffle_into_blocks
from cflib.models.factor_model import (
    FIRST_FACTOR,
    ITEM,
    USER,
    USER_BIAS,
    Defaults,
    Descent,
    FactorModel,
    descend,
)
from cflib.models.simd import LANES, load, prefetch_row, require_width, splat, total
from cflib.models.training import Guide
from cflib.models.vectors import LOOKAHEAD
from cflib.runtime.kernel import (
    F32,
    F64,
    I32,
    I64,
    F32x2,
    I32x2,
    MutF32,
    MutF32x2,
    MutI32x2,
    Single,
    kernel,
)
from cflib.runtime.parallel import balanced_spans, run, spans
from cflib.runtime.streams import random_below, stream_key

MAX_EXPONENT = 4.0  # without a cap, one badly ordered pair can throw training off for good
RATINGS_PER_TASK = 1 << 16


class RankSVD(FactorModel):
    r"""Scores :math:`\mathbf a_u^T \mathbf b_i` that rank items and are not ratings (Algorithm 5).

    The loss sums :math:`\hat e = \exp(\mathbf a_u^T \mathbf b_i - \mathbf a_u^T \mathbf b_j)`
    over a user's pairs with :math:`r_{ui} < r_{uj}`. Each rating draws one partner from the same
    user, and unless the two are equal:

    .. math::
        \mathbf a_u \leftarrow \mathbf a_u
        + \eta(\hat e\, (\mathbf b_j - \mathbf b_i) - \lambda \mathbf a_u)

    .. math::
        \mathbf b_i \leftarrow \mathbf b_i + \eta(-\hat e\, \mathbf a_u - \lambda \mathbf b_i),
        \qquad
        \mathbf b_j \leftarrow \mathbf b_j + \eta(\hat e\, \mathbf a_u - \lambda \mathbf b_j)

    The exponent is capped at 4.
    Any increasing transform of a user's ratings gives the same model. Without a `learning_rate`
    the score also has an item bias, which ranks well for users of whom little is known.
    The parameters are those of `FactorModel`.
    """

    predicts_ratings = False
    defaults = Defaults(
        step=0.04, halving=50, regularization=0.04, user_prior=150, item_prior=150, start=0.075
    )

    def validation_split(self, train: Ratings) -> tuple[Ratings, Ratings]:
        """Here "high" is the upper half of a user's own ratings, so only their order matters."""
        offsets, order = group_rows(train.users, train.n_users)
        shares = np.empty_like(train.values)
        users = balanced_spans(offsets, RATINGS_PER_TASK)
        run(_rank_shares, [(offsets[a : b + 1], order, train.values, shares) for a, b in users])
        return replace(train, values=shares, declared_threshold=0.5).split_validation()

    def prepare(self, train: Ratings, guide: Guide, descent: Descent) -> Callable[[int], None]:
        blocks = shuffle_into_blocks(train, self.seed)
        train_pairs = _pair_trainer(descent.learned.shape[1])
        pieces = spans(len(train), RATINGS_PER_TASK)
        sources = (blocks.users, blocks.items, blocks.values, *train.by_user)
        buffers = np.empty((2, RATINGS_PER_TASK + 1, 3), np.int32)

        def train_epoch(epoch: int) -> None:
            # A pair writes two items, so pairs train in order while a second thread draws ahead.
            key, drawn = stream_key(self.seed, epoch), 0
            for turn, piece in enumerate([*pieces, (0, 0)]):
                training = partial(train_pairs, *descent, buffers[(turn + 1) % 2, :drawn])
                drawing = partial(_draw_pairs, *sources, key, *piece, buffers[turn % 2])
                drawn = run(call, [(training,), (drawing,)])[1]

        return train_epoch

    def score_unknown(self, users: I32, items: I32) -> F64:
        """An unknown user ranks as the average user does, and an unknown item is average."""
        user_rows, item_rows = self.user_vectors_[users], self.item_vectors_[items]
        user_rows[users == UNKNOWN], item_rows[items == UNKNOWN] = self._average_rows()
        return np.einsum("rk,rk->r", user_rows, item_rows, dtype=np.float64)

    def _average_rows(self) -> tuple[F64, F64]:
        sides = (self.user_vectors_, self.user_counts_), (self.item_vectors_, self.item_counts_)
        user, item = (np.einsum("rk,r->k", rows, counts / counts.sum()) for rows, counts in sides)
        return user, item

    def _start(self, train: Ratings) -> Descent:
        descent = super()._start(train)
        unused = [USER_BIAS] if self.learning_rate is None else slice(FIRST_FACTOR)
        for rows in (descent.user_rows, descent.item_rows, descent.learned):
            rows[:, unused] = 0
        return descent._replace(mean=0.0, unit=1.0)

    def _newcomer_targets(self, values: F32, expected: F64) -> F64:
        """The average user's level, with the ratings' order spread evenly around it."""
        shares = (pd.Series(values).rank().to_numpy() - 0.5) / len(values)
        return expected.mean() + 3 * (shares - 0.5)

    def _noise_variance(self) -> float:
        return 0.5


@kernel
def _rank_shares(offsets: I64, order: I32, values: F32, shares: MutF32) -> None:
    """The share of its user's ratings that each rating exceeds, with equal ones counted half."""
    for user in range(len(offsets) - 1):
        rows = order[offsets[user] : offsets[user + 1]]
        own = values[rows]
        rising, below = np.argsort(own), 0
        for end in range(1, len(own) + 1):
            if end == len(own) or own[rising[end]] > own[rising[below]]:
                for k in rising[below:end]:
                    shares[rows[k]] = (below + end) / (2 * len(own))
                below = end


@kernel
def _draw_pairs(
    users: I32,
    items: I32,
    values: F32,
    offsets: I64,
    rated_items: I32,
    rated_values: F32,
    key: int,
    start: int,
    stop: int,
    pairs: MutI32x2,
) -> int:
    """Write rows of (user, lower item, higher item), and return how many."""
    # Fetched in a loop of their own, the partners' cache misses overlap.
    partners, count = np.empty(stop - start, np.uint64), 0
    other_items, other_values = np.empty(stop - start, np.int32), np.empty(stop - start, np.float32)
    for k, row in enumerate(range(np.uint64(start), np.uint64(stop))):
        u = np.uint32(users[row])
        partners[k] = offsets[u] + random_below(key, row, offsets[u + 1] - offsets[u])
    for k, partner in enumerate(partners):
        other_items[k], other_values[k] = rated_items[partner], rated_values[partner]
    for k, row in enumerate(range(np.uint64(start), np.uint64(stop))):
        is_higher = values[row] > other_values[k]
        pairs[count, 0] = users[row]
        pairs[count, 1 + is_higher] = items[row]
        pairs[count, 2 - is_higher] = other_items[k]
        count += values[row] != other_values[k]  # a tie is overwritten by the next pair
    return count


@cache
def _pair_trainer(width: int) -> Callable[..., None]:
    @kernel
    def train_pairs(
        user_rows: MutF32x2,
        item_rows: MutF32x2,
        user_rates: F32x2,
        item_rates: F32x2,
        learned: F32x2,
        mean: Single,
        unit: Single,
        error_limit: Single,
        pairs: I32x2,
    ) -> None:
        """Algorithm 5, in which i is the lower-rated item and j the higher."""
        require_width(width, user_rows, item_rows)
        require_width(2, user_rates, item_rates)
        for row in range(len(pairs)):
            ahead = np.uint64(min(row + LOOKAHEAD, len(pairs) - 1))
            prefetch_row(user_rows, pairs[ahead, 0])
            prefetch_row(item_rows, pairs[ahead, 1])
            prefetch_row(item_rows, pairs[ahead, 2])
            u, i, j = np.uint32(pairs[row, 0]), np.uint32(pairs[row, 1]), np.uint32(pairs[row, 2])
            margin = splat(0)
            for k in range(0, width, LANES):
                margin += load(user_rows, u, k) * (load(item_rows, i, k) - load(item_rows, j, k))
            error = min(np.exp(min(total(margin), np.float32(MAX_EXPONENT))), error_limit)
            for k in range(0, width, LANES):
                a, gap = load(user_rows, u, k), load(item_rows, j, k) - load(item_rows, i, k)
                of_user, of_item = load(learned, USER, k), load(learned, ITEM, k)
                descend(user_rows, u, k, error * gap, user_rates[u, 0] * of_user, user_rates[u, 1])
                descend(item_rows, i, k, -error * a, item_rates[i, 0] * of_item, item_rates[i, 1])
                descend(item_rows, j, k, error * a, item_rates[j, 0] * of_item, item_rates[j, 1])

    return train_pairs
