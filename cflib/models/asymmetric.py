"""Models that describe a user by the items they chose to rate: AFM and SVD++ (thesis 4.4, 4.5)."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from cflib.data.ratings import Ratings
from cflib.models.blocks import shuffle_within_users
from cflib.models.factor_model import (
    FIRST_FACTOR,
    IMPLICIT,
    ITEM,
    USER,
    Defaults,
    Descent,
    FactorModel,
    descend,
)
from cflib.models.simd import (
    LANES,
    load,
    padded_rows,
    prefetch_row,
    require_width,
    splat,
    store,
    total,
)
from cflib.models.training import Guide
from cflib.models.vectors import LOOKAHEAD
from cflib.runtime.checks import number, whole_number
from cflib.runtime.kernel import F32, F64, I32, I64, F32x2, I32x2, MutF32x2, Single, inline, kernel
from cflib.runtime.parallel import balanced_spans, run, threads

DAMPING = 0.01  # by default, a visit of n ratings steps 1 + n · DAMPING times more gently
BUNDLE = 4  # one rating at a time would leave the CPU waiting for each error
RATINGS_PER_TASK = 1 << 18


class SVDpp(FactorModel):
    r"""SVD whose user also carries the implicit features of the items they rated (Algorithm 4).

    .. math::
        \hat r_{ui} = c + d_u + e_i + \mathbf b_i^T (\mathbf a_u + \tilde{\mathbf f}_u), \qquad
        \tilde{\mathbf f}_u = |I_u|^{-x} \sum_{j \in I_u} \mathbf f_j

    The loss is the squared error with an L2 penalty. Users are visited in turn. Their ratings
    move the biases, :math:`\mathbf a_u` and :math:`\mathbf b_i` as in `SVD`, except that four
    ratings at a time start from the same old values, which doubles the speed. Then each of the
    user's items takes one step:

    .. math::
        \mathbf f_j \leftarrow \mathbf f_j + \eta \Big(|I_u|^{-x} \sum_{i \in I_u}
        \hat e_{ui} \mathbf b_i - \lambda \mathbf f_j\Big)

    Parameters
    ----------
    exponent : float
        :math:`x`. The thesis writes 1, but its tables need 0.5.
    factors, learning_rate, regularization, epochs, seed
        As in `FactorModel`.
    """

    defaults = Defaults(
        step=0.04, halving=200, regularization=0.03, user_prior=100, item_prior=300, start=0.15
    )

    def __init__(
        self,
        factors: int = 62,
        learning_rate: float | None = None,
        regularization: float | None = None,
        epochs: int | None = None,
        seed: int = 0,
        exponent: float = 0.5,
    ) -> None:
        super().__init__(factors, learning_rate, regularization, epochs, seed)
        self.exponent = exponent

    def prepare(self, train: Ratings, guide: Guide, descent: Descent) -> Callable[[int], float]:
        offsets, items, values = shuffle_within_users(train, self.seed)
        exponent = number("exponent", self.exponent, 0, 1)
        weights = (np.maximum(train.user_counts, 1.0) ** -exponent).astype(np.float32)
        self.implicit_vectors_ = self._implicit_rows(descent)
        self.user_vectors_ = padded_rows(*descent.user_rows.shape)
        rated = (self.implicit_vectors_, weights, offsets, items)
        visits = self._visits(offsets, np.random.default_rng(self.seed))
        work = np.concatenate([[0], np.cumsum(train.user_counts[visits[:, 0]])])
        train_visits = _visit_trainer(descent.learned.shape[1])
        damping = DAMPING if self.learning_rate is None else 0.0
        tasks = [
            (*descent, *rated, values, damping, visits[start:stop])
            for start, stop in balanced_spans(work, RATINGS_PER_TASK)
        ]
        sums = (descent.user_rows, descent.learned, *rated, self.user_vectors_)
        sum_tasks = [(*sums, *span) for span in balanced_spans(offsets, RATINGS_PER_TASK)]

        def train_epoch(epoch: int) -> float:
            with threads(1):  # each visit writes the rows that the next one reads
                squared_error = sum(run(train_visits, tasks))
            if guide.watches or epoch == self.epochs:
                run(_add_implicit_sums, sum_tasks)
            return descent.unit * float(np.sqrt(squared_error / len(train)))

        return train_epoch

    def _implicit_rows(self, descent: Descent) -> MutF32x2:
        return self._random_rows(len(descent.item_rows), descent.learned, IMPLICIT)

    def _visits(self, offsets: I64, generator: np.random.Generator) -> I32x2:
        """Rows of (user, first rating, end), in training order."""
        users = generator.permutation(np.flatnonzero(np.diff(offsets)))
        return np.column_stack([users, offsets[users], offsets[users + 1]]).astype(np.int32)

    def _trained_arrays(self) -> list[np.ndarray]:
        return [*super()._trained_arrays(), self.implicit_vectors_]

    def _newcomer_prior(self, items: I32) -> tuple[F64, F64]:
        centre, covariance = super()._newcomer_prior(items)
        implicit = self.implicit_vectors_[items, FIRST_FACTOR:].sum(axis=0, dtype=np.float64)
        centre[FIRST_FACTOR:] = len(items) ** -self.exponent * implicit
        return centre, covariance


class AFM(SVDpp):
    r"""The asymmetric factor model: a user is the bag of the items they rated (thesis 4.4).

    .. math::
        \hat r_{ui} = c + d_u + e_i
        + \mathbf b_i^T \Big(|I_u|^{-x} \sum_{j \in I_u} \mathbf f_j\Big)

    It is `SVDpp` without :math:`\mathbf a_u`, and has the same loss and updates.

    Parameters
    ----------
    algorithm : {2, 3}
        3 moves the :math:`\mathbf f_j` once for each user. 2 moves them after every rating, which
        costs as many times more as a user has ratings.
    tied : bool
        Use one set of item features, :math:`\mathbf f_i = \mathbf b_i` (thesis 4.4.1).
    factors, learning_rate, regularization, epochs, seed, exponent
        As in `SVDpp`.
    """

    min_ratings = 5

    defaults = Defaults(
        step=0.05, halving=200, regularization=0.01, user_prior=400, item_prior=500, start=0.1
    )

    def __init__(
        self,
        factors: int = 30,
        learning_rate: float | None = None,
        regularization: float | None = None,
        epochs: int | None = None,
        seed: int = 0,
        exponent: float = 0.5,
        algorithm: int = 3,
        tied: bool = False,
    ) -> None:
        super().__init__(factors, learning_rate, regularization, epochs, seed, exponent)
        self.algorithm = algorithm
        self.tied = tied

    def _start(self, train: Ratings) -> Descent:
        descent = super()._start(train)
        descent.user_rows[:, FIRST_FACTOR:] = descent.learned[USER, FIRST_FACTOR:] = 0
        return descent

    def _implicit_rows(self, descent: Descent) -> MutF32x2:
        if not isinstance(self.tied, bool | np.bool_):
            raise ValueError(f"tied must be True or False, not {self.tied!r}")
        return descent.item_rows if self.tied else super()._implicit_rows(descent)

    def _visits(self, offsets: I64, generator: np.random.Generator) -> I32x2:
        if whole_number("algorithm", self.algorithm, 2, 3) == 3:
            return super()._visits(offsets, generator)
        rows = generator.permutation(offsets[-1])
        users = np.searchsorted(offsets, rows, "right") - 1
        return np.column_stack([users, rows, rows + 1]).astype(np.int32)

    def _newcomer_prior(self, items: I32) -> tuple[F64, F64]:
        centre, covariance = super()._newcomer_prior(items)
        covariance[FIRST_FACTOR:] = covariance[:, FIRST_FACTOR:] = 0  # only the bias is free
        return centre, covariance


@inline
def _implicit_sum(implicit_rows: F32x2, items: I32, first: int, end: int, k: int) -> Any:
    """One vector of Σ f_j, as two sums so that neither waits for the other."""
    even = odd = splat(0)
    for position in range(first, end - 1, 2):
        even += load(implicit_rows, items[np.uint64(position)], k)
        odd += load(implicit_rows, items[np.uint64(position + 1)], k)
    if (end - first) % 2:
        even += load(implicit_rows, items[end - 1], k)
    return even + odd


@cache
def _visit_trainer(width: int) -> Callable[..., float]:
    @kernel
    def train_visits(
        user_rows: MutF32x2,
        item_rows: MutF32x2,
        user_rates: F32x2,
        item_rates: F32x2,
        learned: F32x2,
        mean: Single,
        unit: Single,
        error_limit: Single,
        implicit_rows: MutF32x2,
        weights: F32,
        offsets: I64,
        items: I32,
        values: F32,
        damping: Single,
        visits: I32x2,
    ) -> float:
        """Algorithms 2 to 4. A visit covers all of a user's ratings, or in Algorithm 2 just one."""
        require_width(width, user_rows, item_rows)
        require_width(width, learned, implicit_rows)
        require_width(2, user_rates, item_rates)
        implicit, gradient = np.empty((1, width), np.float32), np.empty((1, width), np.float32)
        errors = np.empty(BUNDLE, np.float32)
        squared_error, per_unit = 0.0, np.float32(1) / unit
        for visit in range(len(visits)):
            u, start, stop = visits[visit, 0], visits[visit, 1], visits[visit, 2]
            user_rate, user_decay = user_rates[u, 0], user_rates[u, 1]
            for k in range(0, width, LANES):
                f_sum = _implicit_sum(implicit_rows, items, offsets[u], offsets[u + 1], k)
                store(implicit, 0, k, weights[u] * f_sum * load(learned, IMPLICIT, k))
                store(gradient, 0, k, splat(0))
            for first in range(start, stop, BUNDLE):
                count = min(BUNDLE, stop - first)
                for t in range(BUNDLE):  # a constant bound, so that the loop is unrolled
                    if t == count:
                        break
                    ahead = np.uint64(min(first + t + LOOKAHEAD, len(items) - 1))
                    prefetch_row(item_rows, items[ahead])
                    i, products = np.uint32(items[np.uint64(first + t)]), splat(0)
                    for k in range(0, width, LANES):
                        whole_user = load(user_rows, u, k) + load(implicit, 0, k)
                        products += whole_user * load(item_rows, i, k)
                    error = (values[np.uint64(first + t)] - mean) * per_unit - total(products)
                    squared_error += error * error
                    errors[t] = min(max(error, -error_limit), error_limit)
                for k in range(0, width, LANES):
                    whole_user, pull = load(user_rows, u, k) + load(implicit, 0, k), splat(0)
                    of_user, of_item = load(learned, USER, k), load(learned, ITEM, k)
                    for t in range(BUNDLE):
                        if t == count:
                            break
                        i = np.uint32(items[np.uint64(first + t)])
                        pull += errors[t] * load(item_rows, i, k)
                        rate, decay = item_rates[i, 0] * of_item, item_rates[i, 1]
                        descend(item_rows, i, k, errors[t] * whole_user, rate, decay)
                    descend(
                        user_rows, u, k, pull, user_rate * of_user, np.float32(count) * user_decay
                    )
                    store(gradient, 0, k, load(gradient, 0, k) + pull)
            share = np.float32(weights[u] / (1 + damping * (stop - start)))
            for row in range(np.uint64(offsets[u]), np.uint64(offsets[u + 1])):
                j = np.uint32(items[row])
                item_rate, item_decay = item_rates[j, 0], item_rates[j, 1]
                for k in range(0, width, LANES):
                    rate = item_rate * load(learned, IMPLICIT, k)
                    descend(implicit_rows, j, k, share * load(gradient, 0, k), rate, item_decay)
        return squared_error

    return train_visits


@kernel
def _add_implicit_sums(
    user_rows: F32x2,
    learned: F32x2,
    implicit_rows: F32x2,
    weights: F32,
    offsets: I64,
    items: I32,
    whole_users: MutF32x2,
    start: int,
    stop: int,
) -> None:
    """a_u + f̃_u, after which the model scores exactly as an SVD does."""
    for u in range(start, stop):
        for k in range(0, user_rows.shape[1], LANES):
            f_sum = _implicit_sum(implicit_rows, items, offsets[u], offsets[u + 1], k)
            implicit = weights[u] * f_sum * load(learned, IMPLICIT, k)
            store(whole_users, u, k, load(user_rows, u, k) + implicit)
