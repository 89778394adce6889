"""Item and user k-nearest neighbours (thesis 4.2)."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from cflib.data.grouping import ROWS_PER_CALL, Groups, group_rows
from cflib.data.ratings import Ratings
from cflib.models.base import Model
from cflib.models.biases import USER_SHRINKAGE
from cflib.models.neighbors import WEIGHTINGS, average_neighbors, bits
from cflib.models.simd import LANES
from cflib.models.similarity import Similarities
from cflib.models.training import Guide
from cflib.runtime.checks import number, one_of, whole_number
from cflib.runtime.kernel import F32, F64, I32, I64
from cflib.runtime.parallel import run, spans
from cflib.runtime.progress import progress
from cflib.search.space import Parameter

CENTERS = ("biases", "mean", "none")
_RAW = {"weighting": "linear", "center": "none", "shrinkage": 0.0, "damping": 0.0}
EQUATIONS: dict[str, dict[str, Any]] = {
    "4.4": _RAW | {"weighting": "equal"},
    "4.5": _RAW,
    "4.6": _RAW | {"center": "mean"},
    "4.7": _RAW,
    "4.12": _RAW | {"shrinkage": 100.0},
    "4.15": _RAW | {"shrinkage": 100.0, "weighting": "sigmoid"},
}
_MAX_GATHERED = 1 << 25  # similarities held at once to score the catalogue for one user


class _KNN(Model):
    """Both models. *Owners* are the side that is compared, and *contexts* the other side."""

    compares_items: ClassVar[bool]
    min_ratings = 5
    neighbors: int
    similarity: str
    shrinkage: float
    weighting: str
    delta: float
    gamma: float
    center: str
    damping: float

    @classmethod
    def from_equation(cls, equation: str, **changes: Any) -> Self:
        """One of the thesis's forms, without preprocessing.

        "4.4" is the plain mean, "4.5" and "4.7" the weighted mean, "4.6" the mean-centred one,
        "4.12" the shrunk one, and "4.15" the sigmoid rescaling called KNN V2.
        """
        return cls().clone(**EQUATIONS[one_of("equation", str(equation), EQUATIONS)] | changes)

    def learn(self, train: Ratings, guide: Guide) -> None:
        self._prepare(train, self._checked_shrinkage())

    def _prepare(self, train: Ratings, shrinkage: float | None) -> None:
        self._rule()
        self.values_ = train.values
        if self.compares_items or shrinkage is None:
            self._similarities.keep(shrinkage)
        else:
            self._similarities  # noqa: B018  (built now, so that a bad parameter fails the fit)

    def check_state(self) -> None:
        super().check_state()
        if self.values_.shape != self.rated_users_.shape:
            raise ValueError("its ratings do not match its codes")

    def search_space(self, train: Ratings) -> dict[str, Parameter]:
        space = {
            "neighbors": Parameter(self.neighbors, 1, max(500, self.neighbors), integer=True),
            "shrinkage": Parameter(self.shrinkage or 10.0, 0, max(1e5, self.shrinkage)),
        }
        if self.weighting == "sigmoid":
            space["delta"] = Parameter(self.delta, min(0, self.delta), max(200, self.delta))
            space["gamma"] = Parameter(self.gamma, min(-50, self.gamma), max(50, self.gamma))
        if self.damping:
            space["damping"] = Parameter(self.damping, 0, max(100, self.damping))
        return space

    def trials(
        self, train: Ratings, validation: Ratings, measure: str
    ) -> Callable[[Mapping[str, Any]], Model]:
        """Correlation and support are kept apart, so that a trial only picks and weighs."""
        shared: dict[tuple[str, str], _KNN] = {}

        def trial(params: Mapping[str, Any]) -> Model:
            model = self.clone(**params)
            key = (model.similarity, model.center)
            if key not in shared:
                model.remember(train)
                model._prepare(train, None)
                shared[key] = model
            return shared[key].sharing_fit(**model.get_params())

        return trial

    def score(self, users: I32, items: I32, times: I64 | None) -> F64:
        table, (owners, contexts) = self._similarities, self._sides(users, items)
        rule, shrinkage = self._rule(), self._checked_shrinkage()
        # Within an owner, contexts come by rising count, so that each cut is near the last.
        counts = np.diff(table.by_context.offsets).astype(np.int32)[contexts]
        by_count = group_rows(counts, int(counts.max()) + 1)[1]
        offsets, order = group_rows(table.places[owners[by_count]], table.size)
        order = by_count[order]
        places = np.flatnonzero(np.diff(offsets)).astype(np.int32)
        queries, contexts = np.append(offsets[places], len(order)), contexts[order]
        means = np.empty(len(order))

        def answer(start: int, stop: int) -> None:
            for block, rows in table.blocks(places[start:stop], shrinkage):
                asked = queries[start : start + len(block) + 1]
                average_neighbors(means, bits(rows), asked, contexts, *table.by_context, *rule)
                start += len(block)
                bar.update(len(block))

        steps = np.add.reduceat(counts[order] + 100, queries[:-1], dtype=np.int64)
        with progress(None, type(self).__name__, len(places)) as bar:
            run(answer, table.tasks(places, steps))
        means[order] = means.copy()
        return self._predictions(means, self.user_bias_[users], items, owners)

    def _predictions(self, means: F64, user_bias: Any, items: Any, owners: Any) -> F64:
        """Add back what was subtracted. Without a weighted neighbour, predict the biases."""
        biases = self.mean_ + user_bias + self.item_bias_[items]
        return np.where(np.isnan(means), biases, self._centers(biases, owners) + means)

    def _centers(self, biases: F64, owners: Any) -> Any:
        if one_of("center", self.center, CENTERS) == "biases":
            return biases
        return self._owner_means[owners] if self.center == "mean" else 0.0

    def _sides(self, of_users: Any, of_items: Any) -> tuple[Any, Any]:
        """The owners' and the contexts' version of something."""
        return (of_items, of_users) if self.compares_items else (of_users, of_items)

    def _checked_shrinkage(self) -> float:
        return number("shrinkage", self.shrinkage, 0, 1e30)

    def _rule(self) -> Any:
        """The parameters as `average_neighbors` takes them."""
        owner_count = len(self._sides(self.user_ids_, self.item_ids_)[0])
        return (
            min(whole_number("neighbors", self.neighbors, 1), owner_count),
            WEIGHTINGS.index(one_of("weighting", self.weighting, WEIGHTINGS)),
            number("delta", self.delta),
            number("gamma", self.gamma),
            number("damping", self.damping, 0),
        )

    @cached_property
    def _owner_means(self) -> F64:
        owners = self._sides(self.rated_users_, self.rated_items_)[0]
        counts = self._sides(self.user_counts_, self.item_counts_)[0]
        return np.bincount(owners, self.values_, len(counts)) / np.maximum(counts, 1)

    @cached_property
    def _similarities(self) -> Similarities:
        """Rebuilt from the ratings after loading, so a saved model is no larger than they are."""
        users, items = self.rated_users_, self.rated_items_
        owners, contexts = self._sides(users, items)
        centered = np.empty(len(users), np.float32)
        for start, stop in spans(len(users), ROWS_PER_CALL):
            rows = slice(start, stop)
            biases = self.mean_ + self.user_bias_[users[rows]] + self.item_bias_[items[rows]]
            centered[rows] = self.values_[rows] - self._centers(biases, owners[rows])
        shape = self._sides(len(self.user_ids_), len(self.item_ids_))
        return Similarities(owners, contexts, centered, shape, self.similarity)


class ItemKNN(_KNN):
    r"""Predict from the user's ratings of the K most similar items (equations 4.7 to 4.15).

    With N the K items most like i among those that u rated, and b what `center` subtracts:

    .. math::
        c_{ij} = \rho_{ij} \frac{n_{ij}}{n_{ij} + \alpha}

    .. math::
        \hat r_{ui} = b_{ui}
        + \frac{\sum_{j \in N} w(c_{ij}) (r_{uj} - b_{uj})}{\beta + \sum_{j \in N} |w(c_{ij})|}

    ρ is the similarity of r - b over the :math:`n_{ij}` users who rated both items, and 0 where it
    is undefined. Of two equally similar items, the one with more ratings is taken. Where no
    neighbour has weight, the prediction is that of the biases. Nothing is trained, so there is
    no loss or update. `from_equation` gives the thesis's own forms.

    The items × items matrix is stored while it is small beside the ratings, and never above
    1.3 GB. Otherwise its rows are computed when they are needed, with the same results.

    Parameters
    ----------
    neighbors : int
        The number K of neighbours.
    similarity : {"pearson", "cosine", "rank", "support"}
        "rank" is Spearman's correlation, and "support" is n over the smaller rating count.
    shrinkage : float
        α, in ratings.
    weighting : {"squared", "equal", "linear", "sigmoid"}
        w(c) is max(c, 0)², 1, c, or σ(δ·c + γ).
    delta, gamma : float
        δ and γ of the sigmoid.
    center : {"biases", "mean", "none"}
        b is the bias prediction, the item's mean rating, or 0.
    damping : float
        β, which draws a prediction from weak neighbours toward b.
    """

    compares_items = True

    def __init__(
        self,
        neighbors: int = 30,
        similarity: str = "pearson",
        shrinkage: float = 100.0,
        weighting: str = "squared",
        delta: float = 10.0,
        gamma: float = -4.0,
        center: str = "biases",
        damping: float = 0.025,
    ) -> None:
        self.neighbors, self.similarity, self.shrinkage = neighbors, similarity, shrinkage
        self.weighting, self.delta, self.gamma = weighting, delta, gamma
        self.center, self.damping = center, damping

    def score_catalogue(self, users: I32) -> F64:
        table = self._similarities
        if table.is_kept and self.user_counts_[users].sum() > table.size:
            return super().score_catalogue(users)  # one pass over the matrix is then the least work
        offsets, places, values = table.by_context
        scores = np.empty((len(users), table.size))
        for row, user in enumerate(users):
            own = slice(offsets[user], offsets[user + 1])
            scores[row] = self._score_all(places[own], values[own], self.user_bias_[user])
        return scores

    def score_newcomer(self, items: I32, values: F32) -> F64:
        places = self._similarities.places[items]
        order = np.argsort(places)
        item_part = self.mean_ + self.item_bias_[items]
        user_bias = (values - item_part).sum() / (len(items) + USER_SHRINKAGE)
        centered = (values - self._centers(item_part + user_bias, items)).astype(np.float32)
        return self._score_all(places[order], centered[order], user_bias)

    def score_similarity(self, item: int) -> F32:
        table = self._similarities
        for _, rows in table.blocks(table.places[[item]], self._checked_shrinkage()):
            similarities = rows[0, table.places]
        similarities[item] = 1
        return similarities

    def _score_all(self, rated: I32, values: F32, user_bias: float) -> F64:
        """A score for each item code, for one user who rated the items at these places."""
        table, shrinkage = self._similarities, self._checked_shrinkage()
        offsets, rule = np.array([0, len(rated)], np.int64), self._rule()
        means, contexts = np.empty(table.size), np.zeros(table.size, np.int32)
        queries = np.arange(table.size + 1, dtype=np.int64)
        if len(rated) * table.size <= _MAX_GATHERED:
            # Similarities are symmetric, so the rated items' rows hold all that is needed.
            columns = np.empty((table.size, len(rated)), np.float32)
            for at, (block, rows) in enumerate(table.blocks(rated, shrinkage)):
                columns[:, at * LANES : (at + 1) * LANES] = rows[: len(block)].T
            own = Groups(offsets, np.arange(len(rated), dtype=np.int32), values)
            average_neighbors(means, bits(columns), queries, contexts, *own, *rule)
        else:
            for block, rows in table.blocks(np.arange(table.size, dtype=np.int32), shrinkage):
                asked = queries[block[0] : block[-1] + 2]
                average_neighbors(means, bits(rows), asked, contexts, offsets, rated, values, *rule)
        return self._predictions(means[table.places], user_bias, slice(None), slice(None))


class UserKNN(_KNN):
    r"""Predict from the item's ratings by the K most similar users (equations 4.1 to 4.6).

    The mirror of `ItemKNN`, with the same parameters. With N the K users most like u among
    those who rated i:

    .. math::
        \hat r_{ui} = b_{ui}
        + \frac{\sum_{v \in N} w(c_{uv}) (r_{vi} - b_{vi})}{\beta + \sum_{v \in N} |w(c_{uv})|}

    `center="mean"` subtracts each user's own mean. No users × users matrix is stored: a user's
    similarities are computed when that user is asked for, so ask for many pairs in one call.
    Only tuning stores them, and only where `ItemKNN` would store a matrix of that size.
    """

    compares_items = False

    def __init__(
        self,
        neighbors: int = 80,
        similarity: str = "pearson",
        shrinkage: float = 100.0,
        weighting: str = "squared",
        delta: float = 10.0,
        gamma: float = -4.0,
        center: str = "biases",
        damping: float = 0.025,
    ) -> None:
        self.neighbors, self.similarity, self.shrinkage = neighbors, similarity, shrinkage
        self.weighting, self.delta, self.gamma = weighting, delta, gamma
        self.center, self.damping = center, damping
