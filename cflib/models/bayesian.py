"""Matrix factorisation by Gibbs sampling, with implicit feedback on both sides and time."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from cflib.data.ids import UNKNOWN
from cflib.data.ratings import Ratings
from cflib.models.base import Model
from cflib.models.bayesian_drift import drift_at
from cflib.models.bayesian_sampler import Sampler, count_trait
from cflib.models.simd import padded_rows
from cflib.models.training import Guide, run_epochs
from cflib.models.vectors import catalogue_scores, cosines, item_panels, pair_scores
from cflib.runtime.checks import number, whole_number
from cflib.runtime.kernel import F32, F64, I32, I64, F32x2
from cflib.runtime.memory import require_memory
from cflib.runtime.parallel import serial_blas

MAX_FACTORS = 1023
BURN_IN = 4  # sweeps that count for nothing
RAMP = 30  # further sweeps over which the weight of a draw rises to its full value
MAX_STRETCHES = 8
MAX_BYTES = 150_000_000  # for the vectors that are kept, unless one stretch alone takes more
TIMESCALES = (0.1, 300.0, 1_209_600.0)  # the same second, five minutes, two weeks


class BayesianMF(Model):
    r"""Bayesian matrix factorisation. It has no learning rate, no λ and no stopping point to tune.

    .. math::
        r_{ui} \sim \mathcal N\big(c + d_u + e_i + f_u(t) + \mathbf a_u^T \mathbf b_i,\;
        (\tau \tau_u \tau_i)^{-1}\big)

    .. math::
        (d_u, \mathbf a_u) \sim \mathcal N\Big(\mathbf W \mathbf x_u
        + |I_u|^{-1/2} \sum_{j \in I_u} \mathbf y_j,\; (g_u \mathbf\Lambda)^{-1}\Big)

    Each item has the mirror image of that prior. The :math:`\mathbf y_j` are implicit factors,
    :math:`\mathbf x_u` holds a 1 and the log of the count (and an item's year), and Λ is diagonal.
    τ, Λ, and the weights :math:`\tau_u`, :math:`\tau_i` and :math:`g_u` have gamma priors. The
    drift :math:`f_u` is a sum of Ornstein-Uhlenbeck processes, whose variances are set to maximise
    the evidence.

    A sweep draws each user's whole vector from its normal conditional, and then the items, drift
    and priors. With :math:`\mathbf z_i = (1, \mathbf b_i)`, that conditional has the precision

    .. math::
        g_u \mathbf\Lambda + \sum_{i \in I_u} \tau \tau_u \tau_i \, \mathbf z_i \mathbf z_i^T

    A prediction is the mean over the sweeps. To bound the model's size, they are cut into at most
    eight stretches, and each stretch keeps its mean vectors and its last draw.

    Parameters
    ----------
    factors : int
        One less than a multiple of 16 wastes no work. Too many cost time, not accuracy.
    epochs : int
        The number of sweeps. More are never worse, but for chance.
    implicit : bool
        Let who rated what, the counts and the years shape the priors.
    varying_noise : bool
        Give each user and item a noise level and a prior width of their own.
    timescales : list of float
        In seconds, one for each process of the drift. With none, times are ignored.
    seed : int
        Starts the chain.

    Notes
    -----
    The drift mostly helps to fill in a rating made *among* a user's known ones, as in a random
    split. It fades within weeks, so it says little about the future.
    """

    def __init__(
        self,
        factors: int = 47,
        epochs: int = 200,
        implicit: bool = True,
        varying_noise: bool = True,
        timescales: Sequence[float] = TIMESCALES,
        seed: int = 0,
    ) -> None:
        self.factors = factors
        self.epochs = epochs
        self.implicit = implicit
        self.varying_noise = varying_noise
        self.timescales = timescales
        self.seed = seed

    # ---- Fitting

    def learn(self, train: Ratings, guide: Guide) -> None:
        factors = whole_number("factors", self.factors, 0, MAX_FACTORS)
        counted = max(whole_number("epochs", self.epochs, 1) - BURN_IN, 1)
        if np.ndim(self.timescales) != 1:
            raise ValueError(f"timescales must be a list of seconds, not {self.timescales!r}")
        timescales = np.array([number("timescales", each, 0.01, 1e12) for each in self.timescales])
        options = self.implicit, self.varying_noise, timescales, whole_number("seed", self.seed)
        size = 48 * (factors + 1) * (train.n_users + train.n_items) + 60 * len(train)
        require_memory(size, f"BayesianMF with {factors} factors", "Use fewer factors, or SVD.")
        self.unit_ = train.spread
        sampler = Sampler(train, factors, *options)
        stretches = self._allocate(sampler, timescales, counted)

        def step(epoch: int) -> float:
            with serial_blas():
                error = sampler.sweep()
            age = max(epoch - BURN_IN, 1)
            if age == 1:
                self.weights_[:] = 0
            self._average(sampler, (age - 1) * stretches // counted, min(age, RAMP))
            return error * self.unit_

        with serial_blas():
            sampler.start(self.user_bias_ / self.unit_, self.item_bias_ / self.unit_)
        self.history, _ = run_epochs(
            self,
            step,
            [self.user_levels_, self.item_levels_],
            replace(guide, validation=None),  # there is nothing to choose
            epochs=self.epochs,
            patience=self.epochs + 1,
            learning_rate=None,
        )

    def _allocate(self, sampler: Sampler, timescales: F64, counted: int) -> int:
        """Make room for the averages, and return the number of stretches."""
        users, items, width = len(self.user_ids_), len(self.item_ids_), sampler.users.width
        affordable = MAX_BYTES // (4 * width * (2 * users + 3 * items))
        stretches = max(1, min(MAX_STRETCHES, affordable, counted // 2))
        self.weights_ = np.zeros(stretches)
        # A row holds the stretches side by side, so that one dot product averages them.
        self.user_vectors_ = padded_rows(users, stretches * width)
        self.item_vectors_ = padded_rows(items, stretches * width)
        self.user_draws_ = np.zeros((stretches, users, width), np.float32)
        self.item_draws_ = np.zeros((stretches, items, width), np.float32)
        self.user_levels_, self.item_levels_ = np.zeros(users), np.zeros(items)
        self.user_noise_, self.item_noise_ = np.zeros(users), np.zeros(items)
        # The prior of a user's vector, for newcomers.
        self.implicit_ = np.zeros((stretches, items, width), np.float32)
        self.slopes_ = np.zeros((stretches, *sampler.users.slopes.shape))
        self.precisions_ = np.zeros((stretches, width))
        self.drift_: dict[str, Any] = {}
        if (drift := sampler.drift) is not None:
            self.drift_ = {
                "offsets": drift.offsets,
                "moments": drift.times,
                "means": np.zeros_like(drift.means),
                "timescales": timescales,
                "variances": np.zeros_like(timescales),
                "doubts": np.zeros_like(timescales),
            }
        return stretches

    def _average(self, sampler: Sampler, stretch: int, weight: float) -> None:
        """Take in a sweep: its conditional means, which vary less than its draws."""
        users, items = sampler.users, sampler.items
        columns = slice(stretch * users.width, (stretch + 1) * users.width)
        if not self.weights_[stretch]:
            self.user_vectors_[:, columns] = 0
        self.weights_[stretch] += weight
        self.user_vectors_[:, columns] += weight * users.means  # a sum: it carries the weight
        self.user_draws_[stretch], self.item_draws_[stretch] = users.vectors, items.vectors
        of_stretch: list[tuple[Any, Any]] = [
            (self.item_vectors_[:, columns], items.means),
            (self.implicit_[stretch], np.hstack(users.implicit) if users.implicit else 0),
            (self.slopes_[stretch], users.slopes),
            (self.precisions_[stretch], users.precisions),
        ]
        of_all: list[tuple[Any, Any]] = [
            (self.item_levels_, items.means[:, 0]),
            (self.user_noise_, 1 / (sampler.precision * users.noise.values)),
            (self.item_noise_, 1 / items.noise.values),
        ]
        if (drift := sampler.drift) is not None:
            of_all.append((self.user_levels_, drift.usual()))
            of_all += [
                (self.drift_[k], getattr(drift, k)) for k in ("means", "variances", "doubts")
            ]
        for pairs, total in ((of_stretch, self.weights_[stretch]), (of_all, self.weights_.sum())):
            for average, latest in pairs:
                average += float(weight / total) * (latest - average)
        self.item_vectors_[:, columns.start] = 1  # it multiplies the user's bias
        self.__dict__.pop("_panels", None)

    # ---- Predicting

    def predict(self, users: Any, items: Any, times: Any = None, return_std: bool = False) -> Any:
        """As `Model.predict`. With `return_std`, return (predictions, standard deviations).

        A deviation is that of the rating itself: the noise, plus the doubt about the parameters.
        """
        predictions = super().predict(users, items, times)
        if not return_std:
            return predictions
        users, items, times = self.encode(users, items, times)
        variances = self._fallback_variance(users, items)
        known = (users != UNKNOWN) & (items != UNKNOWN)
        when = None if times is None else times[known]
        variances[known] = self.unit_**2 * self._variance(users[known], items[known], when)
        return predictions, np.sqrt(variances)

    def score(self, users: I32, items: I32, times: I64 | None) -> F64:
        drift, _ = self._drift(users, times)
        return self.mean_ + self.unit_ * (self._steady(users, items) + drift)

    def _steady(self, users: I32, items: I32) -> F64:
        vectors, share = (self.user_vectors_, self.item_vectors_), 1 / self.weights_.sum()
        return pair_scores(*vectors, users, items, 0.0, share) + self.item_levels_[items]

    def _drift(self, users: I32, times: I64 | None) -> tuple[F64, Any]:
        """Its mean and variance. Without times, the user's usual level stands in for it."""
        if times is None or not self.drift_:
            return self.user_levels_[users], np.sum(self.drift_.get("variances", 0.0))
        return drift_at(users, times, **self.drift_)

    def _variance(self, users: I32, items: I32, times: I64 | None) -> F64:
        variance = self.user_noise_[users] * self.item_noise_[items] + self._drift(users, times)[1]
        mean, reached = self._steady(users, items), np.flatnonzero(self.weights_)
        for stretch in reached:
            user_draws, item_draws = self.user_draws_[stretch], self.item_draws_[stretch]
            d, e = user_draws[users, 0], item_draws[items, 0]
            drawn = pair_scores(user_draws, item_draws, users, items, 0.0, 1.0) - d * e + d + e
            variance += (drawn - mean) ** 2 / len(reached)
        return variance

    def _fallback_variance(self, users: I32, items: I32) -> F64:
        """The ratings' variance, less the part that the known side's bias explains."""
        variance = np.full(len(users), self.unit_**2)
        for codes, bias, counts in (
            (users, self.user_bias_, self.user_counts_),
            (items, self.item_bias_, self.item_counts_),
        ):
            variance[codes != UNKNOWN] -= np.average(bias**2, weights=counts)
        return np.maximum(variance, 0)

    # ---- Recommending

    @cached_property
    def _panels(self) -> F32x2:
        return item_panels(self.item_vectors_)

    def score_catalogue(self, users: I32) -> Any:
        scores = self._score_rows(self.user_vectors_[users])
        scores += self.unit_ * self.user_levels_[users, None]
        return scores

    def _score_rows(self, rows: F32x2) -> Any:
        unit = self.unit_ / self.weights_.sum()
        scores = catalogue_scores(rows, self._panels, len(self.item_ids_), self.mean_, unit)
        scores += self.unit_ * self.item_levels_
        return scores

    def score_newcomer(self, items: I32, values: F32) -> Any:
        """The newcomer's conditional mean in each stretch, with the items held at theirs."""
        targets = (values.astype(np.float64) - self.mean_) / self.unit_ - self.item_levels_[items]
        noise = np.median(self.user_noise_[self.user_counts_ > 0]) * self.item_noise_[items]
        noise += np.sum(self.drift_.get("variances", 0.0))
        traits = np.array([1, count_trait(len(items))])[: self.slopes_.shape[1]]
        designs = self.item_vectors_[items].reshape(len(items), *self.precisions_.shape)
        row = np.zeros(self.precisions_.shape, np.float32)
        with serial_blas():
            for stretch in np.flatnonzero(self.weights_):
                design, precisions = designs[:, stretch], self.precisions_[stretch]
                prior = traits @ self.slopes_[stretch]
                prior += self.implicit_[stretch, items].sum(axis=0) / np.sqrt(len(items))
                weighted = design.T / noise
                row[stretch] = self.weights_[stretch] * np.linalg.solve(
                    np.diag(precisions) + weighted @ design, precisions * prior + weighted @ targets
                )
        return self._score_rows(row.reshape(1, -1))[0]

    def score_similarity(self, item: int) -> F64:
        """The cosine of centred factors, each weighted by how much users differ in it."""
        factors = self.item_vectors_ - self.item_vectors_[self.item_counts_ > 0].mean(axis=0)
        return cosines(factors * self.user_vectors_[self.user_counts_ > 0].std(axis=0), item)

    def check_state(self) -> None:
        super().check_state()
        users, items, stretches = len(self.user_ids_), len(self.item_ids_), len(self.weights_)
        width = padded_rows(0, self.factors + 1).shape[1]
        expected: list[tuple[Any, Any]] = [
            (self.user_vectors_, (users, stretches * width)),
            (self.item_vectors_, (items, stretches * width)),
            (self.user_draws_, (stretches, users, width)),
            (self.item_draws_, (stretches, items, width)),
        ]
        if drift := self.drift_:
            levels, moments, sizes = (
                len(drift["timescales"]),
                drift["moments"],
                np.diff(drift["offsets"]),
            )
            expected += [(drift["means"], (levels, len(moments))), (sizes, (users,))]
            expected += [(drift["variances"], (levels,)), (drift["doubts"], (levels,))]
            ends = drift["offsets"][[0, -1]].tolist()
            if ends != [0, len(moments)] or (sizes < np.sign(self.user_counts_)).any():
                raise ValueError("its times do not match its users")
        if any(array.shape != shape for array, shape in expected):
            raise ValueError("its factors do not match its ids")
