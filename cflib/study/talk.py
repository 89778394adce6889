"""The experiments of the 2008 talk, and its Netflix figures as it prints them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from cflib.models.asymmetric import SVDpp
from cflib.models.base import Model
from cflib.models.combinators import Blend, Residual
from cflib.models.factorized_knn import FactorizedKNN
from cflib.models.global_effects import GlobalEffects
from cflib.models.knn import ItemKNN
from cflib.models.learned_knn import LearnedKNN
from cflib.models.namf import NAMF
from cflib.models.svd import SVD
from cflib.runtime.checks import whole_number
from cflib.study import talk_extras
from cflib.study.jobs import Job, Split, Tuning, sample_users
from cflib.study.lineup import TUNING_SAMPLE, entrant, swept
from cflib.study.runner import run
from cflib.study.setup import ABOUT_A_MILLION, Setup, as_list

CLASSICAL = {"Pearson": "pearson", "cosine": "cosine", "rank": "rank", "support": "support"}
LEARNED, ONE_EPOCH = "learned", "learned, one epoch"
ITEM_SIDE, USER_SIDE = "factorised, items", "factorised, users"
TALK_NAMF, CENTRED_NAMF = "NAMF, the talk's form", "NAMF"
MEMBERS = ("SVD", "SVD++", "NAMF", "effects + ItemKNN", "effects + learned", "effects + users")
# Probe RMSE on Netflix, by the number of global effects and by the number of factors.
QUOTED_BY_EFFECTS = {
    "Pearson": {0: 0.99},
    LEARNED: {0: 0.9574, 1: 0.9458, 2: 0.9459, 6: 0.9372, 10: 0.9349, 14: 0.9331},
    ITEM_SIDE: {10: 0.9324, 14: 0.9313},
    USER_SIDE: {0: 0.9951, 2: 0.9539, 6: 0.9469, 14: 0.9371},
}
QUOTED_NAMF = {10: 0.9175, 50: 0.9069, 100: 0.9056, 300: 0.9046, 600: 0.9042}
QUICK_RATINGS, FULL_RATINGS = 250_000, ABOUT_A_MILLION
_TIMED_EFFECTS = range(3, 7)


def learned_similarities(setup: Setup, effects: Any = None) -> pd.DataFrame:
    """Classical, learned and factorised similarities, after each number of global effects."""
    usual = setup.pick([0, 14], *[list(QUOTED_BY_EFFECTS[LEARNED])] * 2)
    counts = sorted(whole_number("effects", each, 0, 14) for each in as_list(effects) or usual)
    jobs: list[Job] = []
    for split in _splits(setup):
        for count in counts:
            # Without times, these would repeat the fits with two effects.
            if split.train.times is not None or count not in _TIMED_EFFECTS or 2 not in counts:
                jobs += _similarity_jobs(setup, split, count)
        jobs += swept(_guests(setup, split), "effects", counts)
    return run(jobs)


def _similarity_jobs(setup: Setup, split: Split, effects: int) -> Iterator[Job]:
    # The talk's equations: no damping, and the ratings or residuals as they are.
    plain: Any = {"damping": 0.0, "level": None, "seed": split.seed}
    epochs = setup.pick(2, None, None)
    models: dict[str, Model] = {
        **{
            name: ItemKNN.from_equation("4.12", similarity=kind) for name, kind in CLASSICAL.items()
        },
        LEARNED: LearnedKNN(epochs, **plain),
        ONE_EPOCH: LearnedKNN(1, **plain),
        ITEM_SIDE: FactorizedKNN(epochs=epochs, **plain),
        USER_SIDE: FactorizedKNN(side="user", epochs=epochs, **plain),
    }
    search = Tuning(("rmse",), "coordinate_search", setup.pick(2, 18, 24), sample=TUNING_SAMPLE)
    for name, model in models.items():
        yield Job(
            name,
            Residual(GlobalEffects(effects), model) if effects else model,
            split,
            {"effects": effects},
            tuning=search if name in CLASSICAL else None,
            extra=talk_extras.similarity_facts,
        )


def namf(setup: Setup, factors: Any = None) -> pd.DataFrame:
    """SVD and both forms of NAMF at each number of factors, and a blend."""
    sizes: Sequence[int] = as_list(factors) or setup.pick([4, 10], [10, 50, 100], list(QUOTED_NAMF))
    jobs: list[Job] = []
    for split in _splits(setup):
        epochs, seed = setup.pick(2, None, None), split.seed
        mixed = NAMF(budget=setup.pick(10, 200, 200), seed=seed)
        sized = [
            Job("SVD", SVD(seed=seed), split),
            Job(TALK_NAMF, mixed.clone(center=False), split, extra=talk_extras.gain_by_support),
            Job(CENTRED_NAMF, mixed, split, extra=talk_extras.gain_by_support),
        ]
        knns = [
            ItemKNN(),
            LearnedKNN(epochs, seed=seed),
            FactorizedKNN(side="user", epochs=epochs, seed=seed),
        ]
        members = [SVD(seed=seed), SVDpp(seed=seed), mixed]
        members += [Residual(GlobalEffects(), knn) for knn in knns]
        blend = Job("Blend", Blend(members), split, {"factors": float("nan")})
        jobs.append(replace(blend, extra=talk_extras.blend_members))  # the longest starts first
        jobs += swept([*sized, *_guests(setup, split)], "factors", sizes)
    return run(jobs)


def sampled(setup: Setup) -> Setup:
    """The data that these experiments use. The user-side models are quadratic, so it is capped."""
    limit = setup.pick(5_000, QUICK_RATINGS, FULL_RATINGS)
    return replace(
        setup, data={name: sample_users(each, limit) for name, each in setup.data.items()}
    )


def _splits(setup: Setup) -> list[Split]:
    smaller = sampled(setup)
    for ratings in smaller.data.values():
        setup.note(ratings)
    return smaller.splits()


def _guests(setup: Setup, split: Split) -> list[Job]:
    """The reader's own models, under names that cannot be taken for the chapter's."""
    jobs = (entrant(setup, split, name) for name in setup.models)
    return [replace(job, name=f"{job.name} (added)") for job in jobs]
