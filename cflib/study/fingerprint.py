"""The key of a job in the result cache: its data, protocol, parameters, seed and code."""

import dataclasses
import hashlib
import inspect
import pickle
import pkgutil
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

import numba
import numpy as np

import cflib.models
from cflib.models.base import Model
from cflib.runtime.sources import source_digest
from cflib.study.jobs import Job

_INSTALLED = [Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib", "platlib")]


class NoSource(Exception):
    """The code has no file to take a fingerprint of, as with a class typed into a notebook."""


def job_key(job: Job) -> str | None:
    """A hash of all that the outcome depends on; None if that cannot be known."""
    data = (job.split.train.checksum, job.split.probe.checksum, job.split.seed)
    try:
        settings = _described((job.model, job.protocol, job.patience, job.stops, job.tuning))
        everything = (data, settings, _described(job.extra), library_digest(job))
    except NoSource:
        return None
    return hashlib.sha256(repr(everything).encode("utf-8")).hexdigest()[:32]


def job_name(job: Job) -> str:
    """A short hash of the job's data and settings. Unlike its key, it outlives an edit."""
    data = (job.split.train.checksum, job.split.probe.checksum, job.split.seed)
    settings = (job.model, job.protocol, job.patience, job.stops, job.tuning)
    return hashlib.sha256(repr((data, settings)).encode("utf-8")).hexdigest()[:12]


def library_digest(job: Job) -> str:
    """A fingerprint of the library code that the job runs, with NumPy's and numba's versions."""
    modules = {"cflib.study.fitting", *(["cflib.tuning.tune"] if job.tuning else [])}
    for code in job_code(job):
        if _is_ours(code.__module__):
            modules.add(code.__module__)
        else:  # a user's code may reach any model through `cflib.SVD` and the like
            found = pkgutil.iter_modules(cflib.models.__path__, "cflib.models.")
            modules |= {"cflib.tuning.tune", *(each.name for each in found)}
    return f"{source_digest(*sorted(modules))} {np.__version__} {numba.__version__}"


def job_code(job: Job) -> list[Any]:
    """The classes and functions that a job names, however deep among its model's parameters."""
    return list(_code_in((job.model, job.extra)))


def own_modules(code: Any) -> list[ModuleType]:
    """The user's modules behind a class or function: its own, and those that they import."""
    found: dict[str, ModuleType] = {}
    waiting = [sys.modules.get(code.__module__)]
    while waiting:
        module = waiting.pop()
        if module and module.__name__ not in found and _is_users(module):
            found[module.__name__] = module
            for value in _globals_of(module):
                home = sys.modules.get(str(getattr(value, "__module__", "")))
                waiting.append(value if isinstance(value, ModuleType) else home)
    return list(found.values())


def _globals_of(module: ModuleType) -> Iterator[Any]:
    """With lazy imports carried out, or an edit to what they import would go unseen."""
    for name in list(vars(module)):
        with suppress(ImportError):  # of something optional, which the code may never use
            yield getattr(module, name)


def _code_in(value: Any) -> Iterator[Any]:
    if isinstance(value, Model):
        yield from (base for base in type(value).__mro__ if issubclass(base, Model))
        yield from _code_in(value.get_params())
    elif isinstance(value, Mapping | list | tuple):
        for each in value.values() if isinstance(value, Mapping) else value:
            yield from _code_in(each)
    elif inspect.isfunction(value) or inspect.isclass(value):
        yield value


def _described(value: Any) -> Any:
    """Plain values that differ whenever `value` does. A `repr` would cut long arrays short."""
    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Model):
        bases = [base for base in type(value).__mro__ if issubclass(base, Model)]
        return _described(bases), _described(value.get_params())
    if isinstance(value, Mapping):
        return [(key, _described(each)) for key, each in value.items()]
    if isinstance(value, list | tuple):
        return [_described(each) for each in value]
    if inspect.isclass(value) or (inspect.isfunction(value) and "<" not in value.__qualname__):
        code: Any = value
        return code.__qualname__, _code_digest(code)
    if dataclasses.is_dataclass(value) and _is_ours(type(value).__module__):
        return [_described(getattr(value, each.name)) for each in dataclasses.fields(value)]
    try:
        return _described(type(value)), hashlib.sha256(pickle.dumps(value)).hexdigest()
    except (pickle.PicklingError, AttributeError, TypeError) as error:
        raise NoSource from error


@cache  # for each class object, so that a later edit cannot rename the results of loaded code
def _code_digest(code: Any) -> str:
    if _is_ours(code.__module__) or code.__module__ in sys.builtin_module_names:
        return code.__module__
    home = sys.modules.get(code.__module__)
    if "<locals>" in code.__qualname__ or not getattr(home, "__file__", None):
        raise NoSource
    try:
        files = {str(module.__file__) for module in [home, *own_modules(code)] if module}
        return hashlib.sha256(
            repr(sorted(Path(f).read_bytes() for f in files)).encode()
        ).hexdigest()
    except OSError as error:
        raise NoSource from error


def _is_ours(module: str) -> bool:
    return module.partition(".")[0] == "cflib"


def _is_users(module: ModuleType) -> bool:
    file = getattr(module, "__file__", None)
    if not file or _is_ours(module.__name__) or not file.endswith(".py"):
        return False
    path = Path(file)
    return "site-packages" not in path.parts and not any(map(path.is_relative_to, _INSTALLED))
