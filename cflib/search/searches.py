"""The direct searches of thesis chapter 5. Each minimises a function of named parameters.

All four take the same arguments and return a `Found`. They stop after `budget` evaluations, or
after `seconds`, or when the best value has not changed for a long time. A value that is not a
number counts as infinite.

The thesis's step sizes suit parameters of size 1 or more. For a smaller one, such as λ = 0.02,
they are scaled down by `Parameter.unit`.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
lazy from scipy.optimize import minimize

from cflib.runtime.checks import whole_number
from cflib.search.objective import Found, Function, Objective, Space, Spent
from cflib.search.space import Parameter

PATIENCE = 60  # calls for each parameter that make "a long time"
SIMPLEX_PATIENCE = 12  # the same for each corner of a simplex
SIMPLEX_STEP = 5.0  # γ of Algorithm 8
MAX_FACTOR = 100.0  # β of Algorithm 7 would otherwise grow until it overflows


def random_search(
    function: Function, space: Space, budget: int = 100, seed: int = 0, seconds: float | None = None
) -> Found:
    """Algorithm 6: change a random α by ``N(0, (max(|α|, 1) / 10)²)``, and keep any gain."""
    return _search(_random_steps, Objective(function, space, budget, seconds), seed)


def coordinate_search(
    function: Function, space: Space, budget: int = 100, seed: int = 0, seconds: float | None = None
) -> Found:
    """Algorithm 7: multiply each parameter in turn, three times, by a factor β of its own.

    A failure turns β round and shortens it. Every success lengthens it, as in the listing; the
    caption waits for three. A parameter that may change sign, or starts at 0, is searched as the
    sum of a positive and a negative part (5.3.1). Nothing is random, so `seed` has no effect.
    """
    return _search(_coordinate_steps, Objective(function, space, budget, seconds), seed)


def nelder_mead(
    function: Function, space: Space, budget: int = 100, seed: int = 0, seconds: float | None = None
) -> Found:
    """Algorithm 8: SciPy's downhill simplex, from the thesis's simplex with edges of γ = 5.

    A point beyond a bound is mirrored back. Nothing is random, so `seed` has no effect.
    """
    return _search(_one_simplex, Objective(function, space, budget, seconds), seed)


def nelder_mead_restarts(
    function: Function, space: Space, budget: int = 100, seed: int = 0, seconds: float | None = None
) -> Found:
    """Section 5.4.1: Nelder-Mead, with a new simplex around the best point whenever it is stuck.

    The new edges have random directions and lengths, since equal ones would retrace the old path.
    """
    return _search(_many_simplices, Objective(function, space, budget, seconds), seed)


SEARCHES: dict[str, Callable[..., Found]] = {
    "random_search": random_search,
    "coordinate_search": coordinate_search,
    "nelder_mead": nelder_mead,
    "nelder_mead_restarts": nelder_mead_restarts,
}


def _search(
    steps: Callable[[Objective, np.random.Generator], None], error: Objective, seed: int
) -> Found:
    rng = np.random.default_rng(whole_number("seed", seed))
    with suppress(Spent):
        error(error.point)
        if error.parameters:
            steps(error, rng)
    return error.found()


def _random_steps(error: Objective, rng: np.random.Generator) -> None:
    while error.unchanged < PATIENCE * len(error.point):
        point, i = list(error.point), rng.integers(len(error.point))
        step = rng.normal(0, max(abs(point[i]), error.parameters[i].unit) / 10)
        point[i] += np.sign(step) * np.ceil(abs(step)) if error.parameters[i].integer else step
        error(point)


def _coordinate_steps(error: Objective, rng: np.random.Generator) -> None:
    owners, parts = [], []
    for i, (value, parameter) in enumerate(zip(error.point, error.parameters, strict=True)):
        split = [max(value, 0) + parameter.unit, min(value, 0) - parameter.unit]
        for part in split if value == 0 or parameter.low < 0 < parameter.high else [value]:
            owners.append(i)
            parts.append(part)
    factors = [0.8] * len(parts)
    while error.unchanged < PATIENCE * len(parts):
        for k in np.repeat(range(len(parts)), 3):
            i, point, before = owners[k], list(error.point), error.value
            rest = sum(part for j, part in enumerate(parts) if owners[j] == i and j != k)
            part = _multiplied(error.parameters[i], parts[k], rest, factors[k])
            point[i] = part + rest
            if error(point) < before:
                parts[k] = part
                factors[k] = min(max(factors[k] ** 1.25, 1 / MAX_FACTOR), MAX_FACTOR)
            else:
                factors[k] = (1 / factors[k]) ** 0.8


def _multiplied(parameter: Parameter, part: float, rest: float, factor: float) -> float:
    """part · β within the bounds. For a whole number β is applied until the rounded sum moves."""
    moved = part * factor
    for _ in range(PATIENCE if parameter.integer else 0):
        if round(moved + rest) == round(part + rest):
            moved *= factor
    return min(max(moved, parameter.low - rest), parameter.high - rest)


def _one_simplex(error: Objective, rng: np.random.Generator, stretch: Any = 1.0) -> None:
    def mirrored(point: np.ndarray) -> float:
        # Clipping would flatten the simplex against a bound, and it could never leave again.
        return error(each.mirrored(x) for each, x in zip(error.parameters, point, strict=True))

    def stop_if_stuck(point: np.ndarray) -> None:
        if error.unchanged > SIMPLEX_PATIENCE * (len(point) + 1):
            raise StopIteration

    start = np.array(error.point, np.float64)
    edges = [_edge(each, x) for each, x in zip(error.parameters, start, strict=True)]
    simplex = np.vstack([start, start + np.diag(np.multiply(edges, stretch))])
    options = {"initial_simplex": simplex, "maxiter": np.inf, "maxfev": np.inf}
    options |= {"xatol": 0, "fatol": 0}
    error.unchanged = 0
    with np.errstate(invalid="ignore"):  # SciPy subtracts infinite values from each other
        minimize(mirrored, start, method="Nelder-Mead", callback=stop_if_stuck, options=options)


def _edge(parameter: Parameter, value: float) -> float:
    """γ, unless that would cross a bound: then at most halfway to the farther one."""
    step, above, below = (
        SIMPLEX_STEP * parameter.unit,
        parameter.high - value,
        value - parameter.low,
    )
    if step <= above:
        return step
    edge = min(step, max(above, below) / 2)
    return (np.ceil(edge) if parameter.integer else edge) * (1 if above >= below else -1)


def _many_simplices(error: Objective, rng: np.random.Generator) -> None:
    _one_simplex(error, rng)
    fruitless = 0
    while fruitless < 5:
        before, size = error.value, len(error.point)
        _one_simplex(error, rng, rng.choice([-1, 1], size) * rng.uniform(0.5, 1.5, size))
        fruitless = 0 if error.value < before else fruitless + 1
