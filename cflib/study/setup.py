"""The parameters that every experiment takes."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from cflib.data.ratings import Ratings
from cflib.runtime.checks import one_of, whole_number
from cflib.study.jobs import PROTOCOLS, Split

PROFILES = ("smoke", "quick", "full")
ABOUT_A_MILLION = 1_001_000  # ratings; a limit that keeps MovieLens 1M whole
# Chapters that cut their data alike share their fits.
MAX_RATINGS: Mapping[str, int | None] = {"smoke": 20_000, "quick": ABOUT_A_MILLION}


@dataclass
class Setup:
    """A chapter's parameters, checked. `seeds` and `models` may each be a single value.

    Attributes
    ----------
    data
        The ratings, by name.
    seeds
        Each seed cuts its own probe and starts its own fits.
    models
        Names such as "svd" or "mine.py:MyModel", or models. Empty means the experiment's own.
    protocol
        Where choices are made: see `Job`.
    note
        Is shown each set of ratings that an experiment makes, for the page's provenance.
    """

    data: Mapping[str, Ratings]
    profile: str = "quick"
    seeds: Any = 0
    models: Any = None
    protocol: str = "leak-free"
    note: Callable[[Ratings], object] = lambda ratings: None

    def __post_init__(self) -> None:
        one_of("profile", self.profile, PROFILES)
        one_of("protocol", self.protocol, PROTOCOLS)
        self.seeds = [whole_number("seed", seed) for seed in as_list(self.seeds) or [0]]
        self.models = as_list(self.models)

    def pick[Choice](self, smoke: Choice, quick: Choice, full: Choice) -> Choice:
        """The value for this profile."""
        return (smoke, quick, full)[PROFILES.index(self.profile)]

    def splits(self, by: str | None = None) -> list[Split]:
        """A training set and a probe for each dataset and seed."""
        return [
            Split(name, seed, *ratings.split(seed=seed, by=by))
            for name, ratings in self.data.items()
            for seed in self.seeds
        ]


def as_list(value: Any) -> list[Any]:
    """A parameter as papermill delivers it (nothing, one value or several), without repeats."""
    several = hasattr(value, "__iter__") and not isinstance(value, str)
    return [] if value is None else list(dict.fromkeys(value if several else [value]))
