"""What all models share: parameters, the protocol, ids, the fallback and clipping."""

import copy
import inspect
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from cflib.data.grouping import group_rows
from cflib.data.ids import UNKNOWN, find_codes
from cflib.data.ratings import Ratings, as_ratings
from cflib.data.times import to_seconds
from cflib.metrics.tally import ERROR_MEASURES, MAIN_MEASURES
from cflib.models import lists
from cflib.models.biases import fit_biases
from cflib.models.training import Guide
from cflib.runtime.checks import one_of
from cflib.runtime.files import PathLike
from cflib.runtime.kernel import F32, F64, I32, I64, MutI32, kernel
from cflib.search.space import Parameter
lazy from cflib.models.storage import save_model  # lazy, as storage must know Model


class NotFitted(ValueError, AttributeError):
    """The model was used before `fit`."""


class Model:
    """The base of every model. A subclass writes `learn` and `score`, on integer codes.

    Its constructor only stores its arguments, under their own names. What `learn` stores on the
    model is its fitted state, and is saved: arrays, JSON values, `Ratings` and other models.
    Attributes that begin with an underscore are scratch, and are not saved.

    Attributes
    ----------
    history : DataFrame
        A row for each epoch; empty for a model that has none.
    chosen_ : dict
        The parameters that were chosen on validation data.
    mean_, user_bias_, item_bias_
        The bias prediction, ready before `learn` is called.
    """

    predicts_ratings: bool = True
    """False if scores only rank. They are then never clipped, and have no RMSE or MAE."""

    min_ratings: ClassVar[int] = 1
    """Items with fewer training ratings are recommended only after all the others."""

    # ---- What a subclass writes

    def learn(self, train: Ratings, guide: Guide) -> None:
        """Fit to `train`. Record whatever is chosen on `guide.validation` in `chosen_`."""
        raise NotImplementedError(f"{type(self).__name__} must define learn(train, guide).")

    def score(self, users: I32, items: I32, times: I64 | None) -> Any:
        """Unclipped scores for pairs of codes. Each user and item has a training rating."""
        raise NotImplementedError(f"{type(self).__name__} must define score(users, items, times).")

    # ---- What it may write

    def needs_validation(self) -> bool:
        """Whether a parameter is left for validation data to choose."""
        return False

    def validation_split(self, train: Ratings) -> tuple[Ratings, Ratings]:
        """The (inner training set, validation set) on which `fit` makes its choices."""
        return train.split_validation()

    def check_state(self) -> None:
        """Raise a ValueError if state read from a file would lead a kernel out of bounds."""
        sides = (
            (self.user_ids_, self.rated_users_, self.user_counts_, self.user_bias_),
            (self.item_ids_, self.rated_items_, self.item_counts_, self.item_bias_),
        )
        for ids, codes, counts, bias in sides:
            fits = len(ids) == len(counts) == len(bias) and len(codes) == len(self.rated_users_)
            if not (fits and 0 <= codes.min() <= codes.max() < len(ids)):
                raise ValueError("its codes do not match its ids")

    def search_space(self, train: Ratings) -> dict[str, Parameter]:
        """The parameters that `cflib.tune` varies by default."""
        return {}

    def trials(
        self, train: Ratings, validation: Ratings, measure: str
    ) -> Callable[[Mapping[str, Any]], Model]:
        """A function from parameters to a fitted model. Override it to share work between fits."""
        return lambda params: self.clone(**params).fit(train, validation, measure=measure)

    def score_unknown(self, users: I32, items: I32) -> F64:
        """Scores for pairs in which the user, the item or both are UNKNOWN."""
        user_bias = np.where(users == UNKNOWN, 0.0, self.user_bias_[users])
        return self.mean_ + user_bias + np.where(items == UNKNOWN, 0.0, self.item_bias_[items])

    def score_catalogue(self, users: I32) -> Any:
        """A users × all items matrix of scores, for known users. Override it to be quicker."""
        items = np.arange(len(self.item_ids_), dtype=np.int32)
        scores = self.score_pairs(np.repeat(users, len(items)), np.tile(items, len(users)))
        return scores.reshape(len(users), len(items))

    def score_newcomer(self, items: I32, values: F32) -> Any:
        """A score for each item code, for a new user who gave these ratings to known items."""
        raise ValueError(
            f"{type(self).__name__} cannot serve a newcomer without a refit. Use SVD or ItemKNN."
        )

    def score_similarity(self, item: int) -> Any:
        """The similarity of each item code to this known item."""
        raise ValueError(f"{type(self).__name__} has no item similarity. Use SVD or ItemKNN.")

    # ---- Parameters, as scikit-learn has them

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's arguments."""
        return {name: getattr(self, name) for name in self._defaults()}

    def set_params(self, **params: Any) -> Self:
        """Change parameters. That discards the fit, which they would no longer describe."""
        self.__dict__ = self.clone(**params).__dict__
        return self

    def clone(self, **changes: Any) -> Self:
        """An unfitted model with the same parameters, but for `changes`."""
        for name in changes:
            one_of(f"{type(self).__name__} parameter", name, self._defaults())
        return type(self)(**{**self.get_params(), **changes})

    def frozen(self) -> Self:
        """An unfitted model with this fit's choices as parameters: it needs no validation data."""
        return self.clone(**self.chosen_)

    @classmethod
    def _defaults(cls) -> dict[str, Any]:
        return {name: each.default for name, each in inspect.signature(cls).parameters.items()}

    def __repr__(self) -> str:
        shown = {name: repr(value) for name, value in self.get_params().items()}
        defaults = self._defaults()
        changed = (f"{name}={text}" for name, text in shown.items() if text != repr(defaults[name]))
        return f"{type(self).__name__}({', '.join(changed)})"

    def __getattr__(self, name: str) -> Any:
        is_state = name == "history" or (name.endswith("_") and not name.startswith("_"))
        if is_state and "user_ids_" not in self.__dict__:
            raise NotFitted(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return object.__getattribute__(self, name)

    # ---- Fitting

    def fit(
        self,
        ratings: Ratings | pd.DataFrame,
        validation: Ratings | pd.DataFrame | None = None,
        monitor: Ratings | pd.DataFrame | None = None,
        *,
        measure: str | None = None,
        callback: Callable[[Any, int], bool | None] | None = None,
    ) -> Self:
        """Fit to `ratings`, and return the model. If that fails, the model is left as it was.

        A model that has something to choose, such as when to stop, cuts validation data from
        `ratings`, chooses on it, and then refits on all of `ratings`.

        Parameters
        ----------
        validation : optional
            Ratings to choose on instead. They are never trained on, and there is no refit.
        monitor : optional
            Ratings whose measures are recorded in `history`, and steer nothing.
        measure : {"rmse", "mae", "auc", "ar"}, optional
            What choices optimise: RMSE by default, or AUC for a model that only ranks.
        callback : optional
            Called as `callback(model, epoch)` after each epoch of the final fit. True stops it.
        """
        train, measure = as_ratings(ratings), self.checked_measure(measure)
        fitted, chosen = self.clone(), {}
        if validation is None and self.needs_validation():
            pilot = fitted.fit(*self.validation_split(train), measure=measure)
            fitted, chosen = pilot.frozen(), pilot.chosen_
            del pilot  # its memory is needed for the refit
        validation, monitor = (
            None if held is None else as_ratings(held).recoded(train.user_ids, train.item_ids)
            for held in (validation, monitor)
        )
        fitted.remember(train)
        fitted.learn(train, Guide(validation, monitor, measure, callback))
        fitted.chosen_ = chosen | fitted.chosen_
        self.__dict__ = fitted.__dict__ | self.get_params()
        return self

    def checked_measure(self, measure: str | None) -> str:
        """The measure to optimise, if this model has it."""
        if measure is None:
            return "rmse" if self.predicts_ratings else "auc"
        if (
            one_of("measure", measure, MAIN_MEASURES) in ERROR_MEASURES
            and not self.predicts_ratings
        ):
            raise ValueError(f"{type(self).__name__} only ranks, so use auc or ar, not {measure}.")
        return measure

    def remember(self, train: Ratings) -> None:
        """Store what the base class needs from the training set."""
        self.user_ids_, self.item_ids_, self.titles_ = train.user_ids, train.item_ids, train.titles
        self.rated_users_, self.rated_items_ = train.users, train.items
        self.user_counts_, self.item_counts_ = train.user_counts, train.item_counts
        self.scale_, self.threshold_, self.mean_ = train.scale, train.threshold, train.mean
        self.user_bias_, self.item_bias_ = fit_biases(train)
        self.history = pd.DataFrame()
        self.chosen_: dict[str, Any] = {}

    def sharing_fit(self, **changes: Any) -> Self:
        """A model with this one's fitted state, and other values for parameters that only score."""
        twin = copy.copy(self)
        twin.__dict__.update(self.clone(**changes).get_params())
        return twin

    # ---- Predicting

    def predict(self, users: Any, items: Any, times: Any = None) -> F64:
        """Predict the rating of each user for each item, pair by pair, clipped to the scale.

        One user or item stands for all the pairs. Unknown ids get the bias prediction: see
        `knows_users` and `knows_items`. Without `times`, terms that depend on time are left out.
        """
        scores = self.score_pairs(*self.encode(users, items, times))
        return np.clip(scores, *self.scale_) if self.predicts_ratings else scores

    def knows_users(self, users: Any) -> np.ndarray:
        """Whether each of these users has a training rating."""
        return self.user_codes(users) != UNKNOWN

    def knows_items(self, items: Any) -> np.ndarray:
        """Whether each of these items has a training rating."""
        return self.item_codes(items) != UNKNOWN

    def user_codes(self, users: Any) -> I32:
        """The codes of user ids; UNKNOWN for those without a training rating."""
        return _known(find_codes(self.user_ids_, users, "user"), self.user_counts_)

    def item_codes(self, items: Any) -> I32:
        """The codes of item ids; UNKNOWN for those without a training rating."""
        return _known(find_codes(self.item_ids_, items, "item"), self.item_counts_)

    def encode(self, users: Any, items: Any, times: Any = None) -> tuple[I32, I32, I64 | None]:
        """Codes and seconds of equal length, from ids and times as `predict` takes them."""
        columns: list[Any] = [self.user_codes(users), self.item_codes(items)]
        if times is not None:
            columns.append(to_seconds(times))
        if len({len(column) for column in columns} - {1}) > 1:
            lengths = " and ".join(str(len(column)) for column in columns)
            raise ValueError(f"Users, items and any times must be equally many, not {lengths}.")
        columns = [column.copy() for column in np.broadcast_arrays(*columns)]
        return columns[0], columns[1], None if times is None else columns[2]

    def score_pairs(self, users: I32, items: I32, times: I64 | None = None) -> F64:
        """Unclipped scores for any codes. Those without a training rating get the fallback."""
        if len(users) != len(items) or (times is not None and len(times) != len(users)):
            raise ValueError("Users, items and any times must be equally many.")
        users, items = _known(users, self.user_counts_), _known(items, self.item_counts_)
        unknown = (users | items) < 0
        scores = np.empty(len(users))
        if not unknown.all():
            known = ~unknown if unknown.any() else slice(None)
            when = None if times is None else np.ascontiguousarray(times[known], np.int64)
            scores[known] = self.score(users[known], items[known], when)
        if unknown.any():
            scores[unknown] = self.score_unknown(users[unknown], items[unknown])
        if not np.isfinite(scores).all():
            raise ValueError(f"{self!r} gave a score that is not a finite number.")
        return scores

    # ---- Recommending

    def recommend(
        self,
        users: Any = None,
        n: int = 10,
        *,
        candidates: Any = None,
        exclude: Any = None,
        min_ratings: int | None = None,
    ) -> pd.DataFrame:
        """Each user's `n` best unrated items: user, item, score, rank and any title.

        Scores are unclipped, and of two equal scores the smaller item id comes first. An unknown
        user gets the list of the bias prediction. Only items with a training rating are offered.

        Parameters
        ----------
        users : ids, optional
            By default, every known user.
        candidates : item ids, optional
            Offer only these.
        exclude : item ids, Ratings, or a DataFrame with the columns user and item, optional
            Never offer these items, or these items to these users.
        min_ratings : int, optional
            Items with fewer training ratings come after all others. The default is the model's.
        """
        return lists.recommend(self, users, n, candidates, exclude, min_ratings)

    def recommend_for(
        self,
        ratings: Mapping[Any, float] | pd.Series | pd.DataFrame | Ratings,
        n: int = 10,
        *,
        candidates: Any = None,
        exclude: Any = None,
        min_ratings: int | None = None,
    ) -> pd.DataFrame:
        """Like `recommend`, for one newcomer's ratings, such as `{item: rating}`, with no refit."""
        return lists.recommend_for(self, ratings, n, candidates, exclude, min_ratings)

    def similar_items(
        self, item: Any, n: int = 10, *, min_ratings: int | None = None
    ) -> pd.DataFrame:
        """The `n` items most like this one: item, score, rank and any title."""
        return lists.similar_items(self, item, n, min_ratings)

    @cached_property
    def _rated(self) -> tuple[I64, I32]:
        """Offsets by user code, and the items that each user rated."""
        offsets, order = group_rows(self.rated_users_, len(self.user_ids_))
        return offsets, self.rated_items_[order]

    def save(self, path: PathLike) -> None:
        """Write the fitted model to one file, which `cflib.load_model` reads."""
        save_model(self, path)


def _known(codes: I32, counts: I64) -> I32:
    """The codes, with UNKNOWN in place of any that is out of range or has no training rating."""
    known = np.empty(len(codes), np.int32)
    _keep_known(np.ascontiguousarray(codes, np.int32), counts, known)
    return known


@kernel
def _keep_known(codes: I32, counts: I64, known: MutI32) -> None:
    for row, code in enumerate(codes):
        known[row] = code if 0 <= code < len(counts) and counts[code] > 0 else UNKNOWN
