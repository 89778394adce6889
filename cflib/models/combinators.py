"""Models made of other models."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import numpy as np

from cflib.data.ratings import Ratings
from cflib.models.base import Model
from cflib.models.training import Guide
from cflib.runtime.checks import number
from cflib.runtime.kernel import F32, F64, I32, I64
from cflib.runtime.parallel import serial_blas, spans
from cflib.search.space import Parameter

ROWS_PER_BATCH = 1 << 22  # scoring a whole training set at once would take several copies of it


def checked_model(model: Any, role: str = "model") -> Any:
    """Return `model`, if it is one."""
    if not isinstance(model, Model):
        raise ValueError(f"{role} must be a model, such as cflib.SVD(), not {model!r}")
    return model


class Residual(Model):
    r"""One model, and a second that is trained on what the first leaves.

    .. math::
        \hat r_{ui} = \text{first}(u, i) + \text{second}(u, i)

    Neither part is clipped to the scale, but their sum is. The talk's "14GE + KNN" is
    `Residual(GlobalEffects(), ItemKNN())`. `cflib.tune` varies the second model's parameters,
    under names such as `second__neighbors`.

    Parameters
    ----------
    first, second : Model
        Both must predict ratings. Copies of them are fitted, and kept as `first_` and `second_`.
    """

    def __init__(self, first: Model, second: Model) -> None:
        self.first = first
        self.second = second

    @property
    def min_ratings(self) -> int:  # type: ignore[override]
        return max(self.first.min_ratings, self.second.min_ratings)

    def clone(self, **changes: Any) -> Self:
        for role in ("first", "second"):
            names = [name for name in changes if name.startswith(f"{role}__")]
            inner = {name.removeprefix(f"{role}__"): changes.pop(name) for name in names}
            changes[role] = _rater(changes.get(role, getattr(self, role)), role).clone(**inner)
        return super().clone(**changes)

    def frozen(self) -> Self:
        return self.clone(first=self.first_.frozen(), second=self.second_.frozen())

    def needs_validation(self) -> bool:
        return self.first.needs_validation() or self.second.needs_validation()

    def learn(self, train: Ratings, guide: Guide) -> None:
        self.first_: Model = _fit_part(self.first, train, guide)
        validation, monitor = (
            None if held is None else _left_by(self.first_, held)
            for held in (guide.validation, guide.monitor)
        )
        # A residual is neither high nor low, so the second model chooses by its error.
        measure = "mae" if guide.measure == "mae" else "rmse"
        self.second_: Model = self.second.clone().fit(
            _left_by(self.first_, train), validation, monitor, measure=measure
        )
        self.history = self.second_.history.filter(regex="^(?!.*_(auc|ar)$)")

    def search_space(self, train: Ratings) -> dict[str, Parameter]:
        return {f"second__{name}": each for name, each in self.second.search_space(train).items()}

    def trials(
        self, train: Ratings, validation: Ratings, measure: str
    ) -> Callable[[Mapping[str, Any]], Model]:
        """The first model is fitted once, and the second shares whatever it can."""
        validation = validation.recoded(train.user_ids, train.item_ids)
        shared, from_scratch = self.clone(), super().trials(train, validation, measure)
        shared.remember(train)
        shared.first_ = first = _fit_part(self.first, train, Guide(validation, measure=measure))
        fit_second = self.second.trials(
            _left_by(first, train),
            _left_by(first, validation),
            "mae" if measure == "mae" else "rmse",
        )

        def trial(params: Mapping[str, Any]) -> Model:
            if not all(name.startswith("second__") for name in params):
                return from_scratch(params)
            model = shared.sharing_fit(**params)
            model.second_ = fit_second({k.removeprefix("second__"): v for k, v in params.items()})
            return model

        return trial

    def score(self, users: I32, items: I32, times: I64 | None) -> F64:
        return self.first_.score_pairs(users, items, times) + self.second_.score_pairs(
            users, items, times
        )

    def score_catalogue(self, users: I32) -> Any:
        return self.first_.score_catalogue(users) + self.second_.score_catalogue(users)

    def score_newcomer(self, items: I32, values: F32) -> Any:
        scores = np.asarray(self.first_.score_newcomer(items, values))
        left = (values - scores[items]).astype(np.float32)
        return scores + self.second_.score_newcomer(items, left)

    def score_similarity(self, item: int) -> Any:
        """The second model's, since the first usually removes effects; else the first's."""
        return (self.second_ if _compares_items(self.second_) else self.first_).score_similarity(
            item
        )


class Blend(Model):
    r"""A linear blend of models.

    .. math::
        \hat r_{ui} = c + \sum_m w_m (\hat r_{ui}^{(m)} - c)

    c is the mean training rating. The weights minimise the squared error on validation ratings
    that no member was trained on, with a slight pull toward equal weights. The members are then
    refitted on all the ratings.

    Parameters
    ----------
    models : list of Model
        All must predict ratings. Copies of them are fitted, and kept as `models_`.
    weights : list of float, optional
        The members' weights, if they are known. Those in use are `weights_`.
    """

    def __init__(self, models: Sequence[Model], weights: Sequence[float] | None = None) -> None:
        self.models = models
        self.weights = weights

    @property
    def min_ratings(self) -> int:  # type: ignore[override]
        return max(model.min_ratings for model in self.models)

    def clone(self, **changes: Any) -> Self:
        models = changes.get("models", self.models)
        if not isinstance(models, list | tuple) or not models:
            raise ValueError(f"Blend needs a list of one or more models, not {models!r}")
        copies = [_rater(model, "Each member of a Blend").clone() for model in models]
        return super().clone(**changes | {"models": copies})

    def frozen(self) -> Self:
        return self.clone(models=[model.frozen() for model in self.models_], **self.chosen_)

    def needs_validation(self) -> bool:
        return self.weights is None or any(model.needs_validation() for model in self.models)

    def learn(self, train: Ratings, guide: Guide) -> None:
        if self.weights is not None:
            if np.shape(self.weights) != (len(self.models),):
                raise ValueError(f"weights needs one number for each of {len(self.models)} models.")
            self.weights_ = np.array([number("A weight", weight) for weight in self.weights])
        self.models_: list[Model] = [_fit_part(model, train, guide) for model in self.models]
        if self.weights is None and guide.validation is not None:
            self.weights_ = self._best_weights(guide.validation)
            self.chosen_["weights"] = self.weights_.tolist()

    def _best_weights(self, held: Ratings) -> F64:
        scores = np.array([m.score_pairs(held.users, held.items, held.times) for m in self.models_])
        scores -= self.mean_
        equal = np.full(len(scores), 1 / len(scores))
        with serial_blas():
            errors = held.values - self.mean_ - equal @ scores
            # A normal prior with deviation 1/4 on each weight keeps a few ratings from misleading.
            gram = scores @ scores.T + 16 * np.mean(errors**2) * np.eye(len(scores))
            return equal + np.linalg.lstsq(gram, scores @ errors)[0]

    def _mix(self, score: Callable[[Model], Any]) -> Any:
        members = zip(self.weights_, self.models_, strict=True)
        return self.mean_ + sum(weight * (score(model) - self.mean_) for weight, model in members)

    def score(self, users: I32, items: I32, times: I64 | None) -> F64:
        return self._mix(lambda model: model.score_pairs(users, items, times))

    def score_catalogue(self, users: I32) -> Any:
        return self._mix(lambda model: model.score_catalogue(users))

    def score_newcomer(self, items: I32, values: F32) -> Any:
        return self._mix(lambda model: model.score_newcomer(items, values))

    def score_similarity(self, item: int) -> Any:
        """That of the weightiest member that has one: different similarities do not add up."""
        by_weight = [self.models_[m] for m in np.argsort(-self.weights_, kind="stable")]
        return next(filter(_compares_items, by_weight), by_weight[0]).score_similarity(item)


def _rater(model: Any, role: str) -> Model:
    if not checked_model(model, role).predicts_ratings:
        raise ValueError(f"{role} must predict ratings, but {type(model).__name__} only ranks.")
    return model


def _fit_part(model: Model, train: Ratings, guide: Guide) -> Model:
    return model.clone().fit(train, guide.validation, measure=guide.measure)


def _left_by(model: Model, ratings: Ratings) -> Ratings:
    left = np.empty(len(ratings), np.float32)
    for start, stop in spans(len(ratings), ROWS_PER_BATCH):
        batch = ratings.take(slice(start, stop))
        left[start:stop] = batch.values - model.score_pairs(batch.users, batch.items, batch.times)
    return ratings.residuals(left)


def _compares_items(model: Model) -> bool:
    if isinstance(model, Residual | Blend):
        return any(map(_compares_items, _parts(model)))
    return type(model).score_similarity is not Model.score_similarity


def _parts(model: Residual | Blend) -> list[Model]:
    return [model.first_, model.second_] if isinstance(model, Residual) else model.models_
