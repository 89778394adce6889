"""What to fit, on which ratings, under which protocol."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from cflib.data.ratings import Ratings
from cflib.metrics.tally import MAIN_MEASURES
from cflib.models.base import Model
from cflib.runtime.checks import one_of
from cflib.search.space import Parameter

PROTOCOLS = ("leak-free", "thesis")


@dataclass(frozen=True, eq=False)
class Split:
    """A training set and its probe. `labels` become columns of the table of fits."""

    dataset: str
    seed: int
    train: Ratings
    probe: Ratings
    labels: Mapping[str, Any] = field(default_factory=dict)

    def inner(self) -> Split:
        """The training set cut once more, with validation data in the probe's place."""
        train, validation = self.train.split_validation()
        return replace(self, train=train, probe=validation)


@dataclass(frozen=True)
class Tuning:
    """Tune the model with `cflib.tune`, separately for each of `measures`.

    With `sample`, the search looks at about that many of the held-out ratings, from whole users.
    With `watch_all`, the steps hold all four measures of each trial, not only the one searched.
    """

    measures: tuple[str, ...] = MAIN_MEASURES
    search: str = "nelder_mead_restarts"
    budget: int = 40
    space: Mapping[str, Parameter] | None = None
    sample: int | None = None
    watch_all: bool = False


@dataclass(frozen=True, eq=False)
class Job:
    """One fit. By default it is `model.fit(split.train)`, measured on `split.probe`.

    Attributes
    ----------
    name, labels
        The column `model` of the table of fits, and further columns. They are no part of the
        cache key, so chapters share a fit whatever they call it.
    protocol
        "leak-free" makes every choice on validation data and then refits. "thesis" makes it on
        the probe.
    patience
        Choose the best epoch for each measure from one run, which ends when none of the four has
        improved for this many epochs, and the error is clearly above its best.
    stops
        The epoch at which to take each measure, if it was chosen already.
    tuning
        Tune the model first.
    extra
        A module-level function `(fitted model, split) -> dict`, for anything else that a chapter
        needs from the fit. The dict is kept as JSON: arrays and DataFrames come back as lists.
    """

    name: str
    model: Model
    split: Split
    labels: Mapping[str, Any] = field(default_factory=dict)
    protocol: str = "leak-free"
    patience: int | None = None
    stops: Mapping[str, int] | None = None
    tuning: Tuning | None = None
    extra: Callable[[Model, Split], Mapping[str, Any]] | None = None

    def __post_init__(self) -> None:
        one_of("protocol", self.protocol, PROTOCOLS)
        if not isinstance(self.model, Model):
            raise ValueError(f"{self.name} must be an instance of cflib.Model, not {self.model!r}.")


def grid(models: Mapping[str, Model], splits: Iterable[Split], **options: Any) -> list[Job]:
    """A job for each named model on each split, with the split's seed. `options` go to `Job`."""
    return [
        Job(name, with_params(model, seed=split.seed), split, **options)
        for split in splits
        for name, model in models.items()
    ]


def with_params(model: Model, **params: Any) -> Model:
    """An unfitted copy of the model, with those of `params` that it has."""
    return model.clone(**{name: params[name] for name in params.keys() & model.get_params()})


def sample_users(ratings: Ratings, limit: int | None) -> Ratings:
    """All the ratings of random users, about `limit` in all, with only them in the id table."""
    if limit is None or len(ratings) <= limit:
        return ratings
    order = np.random.default_rng(0).permutation(ratings.n_users)
    count = np.searchsorted(np.cumsum(ratings.user_counts[order]), limit) + 1
    kept = np.zeros(ratings.n_users, np.bool_)
    kept[order[:count]] = True
    sample = ratings.take(kept[ratings.users])
    codes = np.cumsum(kept, dtype=np.int32) - 1
    return replace(sample, users=codes[sample.users], user_ids=ratings.user_ids[kept])
