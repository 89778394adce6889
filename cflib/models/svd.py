"""The regularised matrix factorisation that the Netflix Prize called SVD (thesis 4.3)."""

from collections.abc import Callable
from functools import cache

import numpy as np

from cflib.data.ratings import Ratings
from cflib.models.blocks import shuffle_into_blocks
from cflib.models.factor_model import ITEM, USER, Defaults, Descent, FactorModel
from cflib.models.simd import LANES, dot, load, prefetch_row, require_width, splat, store
from cflib.models.training import Guide
from cflib.models.vectors import LOOKAHEAD
from cflib.runtime.kernel import F32, I32, F32x2, MutF32x2, Single, kernel
from cflib.runtime.parallel import run


class SVD(FactorModel):
    r"""Biases plus a product of user and item features (thesis 4.3, Algorithm 1).

    .. math:: \hat r_{ui} = c + d_u + e_i + \mathbf a_u^T \mathbf b_i

    The loss is the squared error with an L2 penalty. Each rating, with the error
    :math:`\hat e = r_{ui} - \hat r_{ui}`, moves the parameters from their old values:

    .. math::
        d_u \leftarrow d_u + \eta(\hat e - \lambda d_u), \qquad
        \mathbf a_u \leftarrow \mathbf a_u + \eta(\hat e\, \mathbf b_i - \lambda \mathbf a_u)

    .. math::
        e_i \leftarrow e_i + \eta(\hat e - \lambda e_i), \qquad
        \mathbf b_i \leftarrow \mathbf b_i + \eta(\hat e\, \mathbf a_u - \lambda \mathbf b_i)

    The parameters are those of `FactorModel`.
    """

    defaults = Defaults(
        step=0.06, halving=100, regularization=0.02, user_prior=150, item_prior=150, start=0.06
    )

    def prepare(self, train: Ratings, guide: Guide, descent: Descent) -> Callable[[int], float]:
        blocks = shuffle_into_blocks(train, self.seed)
        train_block = _block_trainer(descent.learned.shape[1])
        columns = blocks.users, blocks.items, blocks.values
        tasks = [
            (*descent, *(column[start:stop] for column in columns))
            for diagonal in blocks.diagonals()
            for start, stop in diagonal
        ]
        after = blocks.predecessors()

        def train_epoch(epoch: int) -> float:
            squared_error = sum(run(train_block, tasks, after))
            return descent.unit * float(np.sqrt(squared_error / len(train)))

        return train_epoch


@cache
def _block_trainer(width: int) -> Callable[..., float]:
    @kernel
    def train_block(
        user_rows: MutF32x2,
        item_rows: MutF32x2,
        user_rates: F32x2,
        item_rates: F32x2,
        learned: F32x2,
        mean: Single,
        unit: Single,
        error_limit: Single,
        users: I32,
        items: I32,
        values: F32,
    ) -> float:
        """Algorithm 1 on one block of ratings. Returns the sum of the squared errors."""
        require_width(width, user_rows, item_rows)
        require_width(2, user_rates, item_rates)
        squared_error, per_unit = 0.0, np.float32(1) / unit
        first_of_user, first_of_item = load(learned, USER, 0), load(learned, ITEM, 0)
        last, product, is_stale = len(values) - 1, np.float32(0), True
        for row in range(len(values)):
            ahead = np.uint64(min(row + LOOKAHEAD, last))
            prefetch_row(user_rows, users[ahead])
            prefetch_row(item_rows, items[ahead])
            u, i = np.uint32(users[row]), np.uint32(items[row])
            if is_stale:
                product = dot(user_rows, u, item_rows, i)
            error = (values[row] - mean) * per_unit - product
            # The next product overlaps with this update, and stands unless the two share a row.
            following = np.uint64(min(row + 1, last))
            next_u, next_i = np.uint32(users[following]), np.uint32(items[following])
            product = dot(user_rows, next_u, item_rows, next_i)
            is_stale = (next_u == u) | (next_i == i)
            squared_error += error * error
            error = min(max(error, -error_limit), error_limit)
            user_rate, user_decay = user_rates[u, 0], user_rates[u, 1]
            item_rate, item_decay = item_rates[i, 0], item_rates[i, 1]
            for k in range(0, width, LANES):
                a, b = load(user_rows, u, k), load(item_rows, i, k)
                # Only the first vector has columns that must not move.
                of_user, of_item = (
                    (first_of_user, first_of_item) if k == 0 else (splat(1), splat(1))
                )
                store(user_rows, u, k, a + user_rate * of_user * (error * b - user_decay * a))
                store(item_rows, i, k, b + item_rate * of_item * (error * a - item_decay * b))
        return squared_error

    return train_block
