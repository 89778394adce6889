"""The Gibbs sampler of `BayesianMF`. It works on ratings with mean 0 and deviation 1."""

from typing import Any

import numpy as np
from scipy.sparse import csr_array
from scipy.special import gammaln

from cflib.data.grouping import group_rows
from cflib.data.ratings import Ratings
from cflib.models.bayesian_drift import Drift
from cflib.models.bayesian_kernels import draw_implicit, draw_vectors, multiply_pairs, sum_squares
from cflib.models.simd import LANES, padded_rows
from cflib.runtime.kernel import F32, F64, I32, I64, F32x2
from cflib.runtime.parallel import balanced_spans, run, spans

RATINGS_PER_TASK = 1 << 15
OVERSHOOT = 0.6
PRIOR_RATE = 0.05  # every precision has the prior Gamma(1, PRIOR_RATE)
SHAPES = np.geomspace(2, 2000, 200)
MAX_NOISE_PRECISION = 1e4  # beyond it, 32-bit sums would lose the prior
START_DEVIATION = 0.36  # of the first factor; the chain recovers slowly from too little


class Weights:
    """A multiplier of a precision for each owner, from Gamma(a, a). The shape a is drawn too."""

    def __init__(self, count: int) -> None:
        self.values, self.shape = np.ones(count, np.float32), 10.0

    def draw(self, counts: Any, squares: F64, active: Any, rng: np.random.Generator) -> None:
        """Given each owner's number of normal terms, and their sum of squares at weight 1."""
        values = rng.gamma(self.shape + counts / 2, 1 / (self.shape + squares / 2))
        self.values, seen = values.astype(np.float32), values[active]
        log_odds = len(seen) * (SHAPES * np.log(SHAPES) - gammaln(SHAPES))
        log_odds += SHAPES * np.sum(np.log(seen) - seen)
        self.shape = float(SHAPES[np.argmax(log_odds + rng.gumbel(size=len(SHAPES)))])


class Side:
    """The users or the items. Column 0 of a vector is the bias, and the others are the factors."""

    def __init__(self, offsets: I64, others: I32, rows: I32, size: int, traits: list[Any]) -> None:
        self.offsets, self.others, self.rows, self.size = offsets, others, rows, size
        self.counts = np.diff(offsets)
        self.active = np.flatnonzero(self.counts)
        self.vectors, self.means, self.prior_means, self.design = (
            padded_rows(len(self.counts), size) for _ in range(4)
        )
        self.width = self.vectors.shape[1]
        self.precisions = np.full(self.width, 100, np.float32)
        self.precisions[0] = 8
        self.noise, self.tightness = Weights(len(self.counts)), Weights(len(self.counts))
        self.norms = (np.maximum(self.counts, 1) ** -0.5).astype(np.float32)
        self.implicit: list[F32x2] = []  # in strips of LANES columns
        self.implicit_precisions = np.full(self.width, 300, np.float32)
        columns = [np.ones(len(self.counts)), *traits]
        self.traits = np.column_stack(columns).astype(np.float32) * (self.counts > 0)[:, None]
        self.slopes = np.zeros((len(columns), self.width), np.float32)
        work = offsets + size * np.arange(len(offsets))  # a Cholesky costs like `size` ratings
        self.spans = balanced_spans(work, RATINGS_PER_TASK)

    def publish(self) -> None:
        """Prepare what the other side regresses on: a 1 for its bias, and the factors."""
        self.design[:], self.biases = self.vectors, self.vectors[:, 0].copy()
        self.design[:, 0] = 1

    def draw(self, other: Side, targets: F32, precision: float, rng: np.random.Generator) -> None:
        """Draw every vector, given the other side's."""
        roots = np.sqrt(other.noise.values), np.sqrt(self.noise.values * np.float32(precision))
        ratings = self.offsets, self.others, self.rows, targets, other.design, other.biases, *roots
        prior = self.prior_means, self.precisions[: self.size], self.tightness.values
        above = np.triu(np.ones((self.width, self.width), np.float32), 1)

        def task(start: int, stop: int, own: np.random.Generator) -> None:
            deviations = own.standard_normal((stop - start, self.width), np.float32)
            deviations[:, self.size :] = 0
            draw_vectors(*ratings, *prior, above, self.means, deviations, start, stop)
            # Adler's over-relaxation keeps the distribution, and explores it sooner.
            means, vectors = self.means[start:stop], self.vectors[start:stop]
            vectors[:] = (
                means + OVERSHOOT * (means - vectors) + (1 - OVERSHOOT**2) ** 0.5 * deviations
            )

        streams = zip(self.spans, rng.spawn(len(self.spans)), strict=True)
        run(task, [(*span, own) for span, own in streams])
        self.publish()

    def draw_prior(
        self, other: Side, implicit: bool, varying: bool, rng: np.random.Generator
    ) -> None:
        """Draw the prior's mean, from the traits and the implicit factors, and its precisions."""
        unexplained = self.vectors - self.prior_means
        self._draw_slopes(unexplained, rng)
        if implicit:
            self._draw_implicit(other, unexplained, rng)
        np.subtract(self.vectors, unexplained, out=self.prior_means)
        squares = np.square(unexplained[:, : self.size])
        if varying:
            self.tightness.draw(self.size, squares @ self.precisions[: self.size], self.active, rng)
        sums = (self.tightness.values * (self.counts > 0)) @ squares
        self.precisions[: self.size] = draw_precision(len(self.active), sums, rng)

    def _draw_slopes(self, unexplained: F32x2, rng: np.random.Generator) -> None:
        """A regression for each column, whose prior weighs as much as one owner."""
        weighted = self.traits.T * self.tightness.values
        gram = (weighted @ self.traits).astype(np.float64)
        covariance = np.linalg.inv(gram + np.eye(len(gram)))
        normals = rng.standard_normal(self.slopes.shape) / np.sqrt(self.precisions)
        mean = covariance @ (weighted @ unexplained + gram @ self.slopes)
        slopes = (mean + np.linalg.cholesky(covariance) @ normals).astype(np.float32)
        slopes[:, self.size :] = 0
        unexplained -= self.traits @ (slopes - self.slopes)
        self.slopes = slopes

    def _draw_implicit(self, other: Side, unexplained: F32x2, rng: np.random.Generator) -> None:
        firsts = range(0, self.width, LANES)
        self.implicit = self.implicit or [padded_rows(len(other.counts), LANES) for _ in firsts]
        links = other.offsets, other.others, self.norms, self.norms * self.tightness.values

        def task(first: int, implicit: F32x2, own: np.random.Generator) -> None:
            lanes, strip = slice(first, first + LANES), padded_rows(len(unexplained), LANES)
            strip[:] = unexplained[:, lanes]
            normals = own.standard_normal(implicit.shape, np.float32)
            normals[:, self.size - first :] = 0
            precisions = self.precisions[lanes], self.implicit_precisions[lanes]
            state = *links, *precisions, normals, implicit, strip
            for span in balanced_spans(other.offsets, 1 << 23):
                run(draw_implicit, [(*state, *span)])
            unexplained[:, lanes] = strip
            squares = np.square(implicit[other.active]).sum(axis=0)
            self.implicit_precisions[lanes] = draw_precision(len(other.active), squares, own)

        run(task, zip(firsts, self.implicit, rng.spawn(len(firsts)), strict=True))

    def squared_errors(self, other: Side, errors: F32) -> F64:
        """Each owner's squared errors, weighted by the other side's noise weights."""
        sums = np.empty(len(self.counts))
        shared = self.offsets, self.others, self.rows, errors, other.noise.values, sums
        run(sum_squares, [(*shared, *span) for span in balanced_spans(self.offsets, 1 << 18)])
        return sums


class Sampler:
    """The state of the chain. `sweep` draws each part of it once, given all the others."""

    def __init__(
        self,
        train: Ratings,
        factors: int,
        implicit: bool,
        varying_noise: bool,
        timescales: F64,
        seed: int,
    ) -> None:
        self.rng = np.random.default_rng(seed)
        self.implicit, self.varying_noise = implicit, varying_noise
        times = train.times if len(timescales) else None
        offsets, order = group_rows(train.users, train.n_users)
        if times is not None:
            # In pieces, because one sort of Netflix's ratings would hold Ctrl-C up for a minute.
            pieces = [order[offsets[a] : offsets[b]] for a, b in balanced_spans(offsets, 1 << 18)]
            run(_sort_by_time, [(piece, train.users, times) for piece in pieces])
        self.user_codes, self.item_codes = train.users[order], train.items[order]
        self.targets = ((train.values[order] - np.float64(train.mean)) / train.spread).astype(
            np.float32
        )
        self.errors = np.empty_like(self.targets)
        self.drift = None
        user_traits, item_traits = [], []
        if implicit:
            user_traits.append(count_trait(train.user_counts))
            item_traits.append(count_trait(train.item_counts))
            if train.years is not None:
                item_traits.append(_standardised(train.years, train.item_counts))
        if times is not None:
            self.drift = Drift(self.user_codes, times[order], train.n_users, timescales)
        rows = np.arange(len(train), dtype=np.int32)
        self.users = Side(offsets, self.item_codes, rows, factors + 1, user_traits)
        offsets, rows = group_rows(self.item_codes, train.n_items)
        self.items = Side(offsets, self.user_codes[rows], rows, factors + 1, item_traits)
        self.precision = 1.5

    def start(self, user_biases: F64, item_biases: F64) -> None:
        """Begin at the singular vectors of what the biases leave, to shorten the burn-in."""
        users, items = self.users, self.items
        users.vectors[:, 0], items.vectors[:, 0] = user_biases, item_biases
        if users.size > 1:
            directions = self._leading_directions()
            found = slice(1, 1 + directions.shape[1])
            deviations = START_DEVIATION / np.arange(1, found.stop) ** 0.25
            items.vectors[:, found] = directions * deviations
            for side in (users, items):
                side.precisions[found] = deviations**-2
                side.implicit_precisions[found] = 2 * deviations**-2
        items.publish()

    def _leading_directions(self) -> F32x2:
        """Three rounds of subspace iteration, with busy users and items weighted down."""
        users, items = self.users, self.items
        left = self.targets - users.vectors[self.user_codes, 0] - items.vectors[self.item_codes, 0]
        left *= users.norms[self.user_codes] * np.sqrt(items.norms)[self.item_codes]
        shape = len(users.counts), len(items.counts)
        matrix = csr_array((left, self.item_codes, users.offsets), shape)
        basis: np.ndarray = self.rng.standard_normal((shape[1], users.size - 1), np.float32)
        for _ in range(3):
            basis = np.linalg.svd(matrix.T @ (matrix @ basis), full_matrices=False)[0]
        basis *= np.sqrt(items.norms)[:, None]
        return basis / np.sqrt(np.mean(basis**2, axis=0))

    def sweep(self) -> float:
        """Draw everything once, and return the draw's training RMSE."""
        users, items, rng = self.users, self.items, self.rng
        for side, other in ((users, items), (items, users)):
            side.draw(other, self.targets, self.precision, rng)
            side.draw_prior(other, self.implicit, self.varying_noise, rng)
        weights = np.empty_like(self.errors)
        run(self._measure, [(weights, *span) for span in spans(len(weights), 1 << 16)])
        if self.drift is not None:
            self.drift.draw(self.errors, weights, self.targets, rng)
        for side, other in ((items, users), (users, items)):
            squares = side.squared_errors(other, self.errors)
            if self.varying_noise:
                side.noise.draw(side.counts, self.precision * squares, side.active, rng)
        precision = draw_precision(len(self.errors), squares @ users.noise.values, rng)
        self.precision = min(float(precision), MAX_NOISE_PRECISION)
        return float(np.sqrt(self.errors @ self.errors / len(self.errors)))

    def _measure(self, weights: F32, start: int, stop: int) -> None:
        """The error and the noise precision of some ratings."""
        rows, pairs = slice(start, stop), (self.user_codes, self.item_codes)
        multiply_pairs(*pairs, self.users.vectors, self.items.design, self.errors, start, stop)
        users, items = self.user_codes[rows], self.item_codes[rows]
        self.errors[rows] = self.targets[rows] - self.errors[rows] - self.items.biases.take(items)
        weights[rows] = self.users.noise.values.take(users) * self.items.noise.values.take(items)
        weights[rows] *= self.precision


def draw_precision(count: int, squares: Any, rng: np.random.Generator) -> Any:
    """The precision of `count` normal numbers with mean 0 and this sum of squares."""
    return rng.gamma(1 + count / 2, 1 / (PRIOR_RATE + squares / 2))


def count_trait(counts: Any) -> F64:
    """The logarithm of a number of ratings, near 0 for a usual one."""
    return np.log((counts + 1) / 50)


def _standardised(values: Any, counts: I64) -> Any:
    """Mean 0 and deviation 1 among those with ratings; 0 where the value is unknown."""
    seen = np.asarray(values, np.float64)[(counts > 0) & np.isfinite(values)]
    return np.nan_to_num((values - seen.mean()) / (seen.std() or 1)) if len(seen) else 0.0 * counts


def _sort_by_time(rows: I32, users: I32, times: I64) -> None:
    rows[:] = rows[np.lexsort((times[rows], users[rows]))]
