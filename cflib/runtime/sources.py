"""Fingerprints of the library's own code, so that no cache outlives the code that filled it."""

import hashlib
import re
from functools import cache
from pathlib import Path

_ROOT = Path(__file__).resolve().parents[2]
_IMPORT = re.compile(
    r"^\s*(?:lazy )?(?:from|import) (cflib[\w.]*)(?: import (\([^)]*\)|.*))?", re.MULTILINE
)


@cache
def source_digest(*modules: str) -> str:
    """A hash of these cflib modules and of every cflib module that they import, however deep."""
    sources = {"cflib": ""}  # the root only names the public API, so it is not followed
    waiting = list(modules)
    while waiting:
        module = waiting.pop()
        if module not in sources:
            sources[module] = _source(module)
            for parent, names in _IMPORT.findall(sources[module]):
                waiting += [parent, *(f"{parent}.{name}" for name in re.findall(r"\w+", names))]
    found = sorted((module, text) for module, text in sources.items() if text)
    return hashlib.sha256(repr(found).encode("utf-8")).hexdigest()[:20]


@cache
def _source(module: str) -> str:
    """The module's text; empty if the name is a function or class rather than a module."""
    path = _ROOT.joinpath(*module.split("."))
    files = (path.with_suffix(".py"), path / "__init__.py")
    return next((file.read_text(encoding="utf-8") for file in files if file.is_file()), "")
