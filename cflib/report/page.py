"""What a chapter calls: `begin`, then `say`, `figure` and `table`, and last `end`.

Everything is ordinary notebook output, so a chapter reads the same in JupyterLab and in the book.
"""

import base64
import os
import platform
import re
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd
from IPython.display import display
from matplotlib.figure import Figure
from matplotlib.text import Text

import cflib
from cflib.data import catalogue
from cflib.data.ratings import Ratings
from cflib.report import style
from cflib.report.markup import Formats, escape, fill, formatted, latex_table
from cflib.runtime.checks import one_of
from cflib.runtime.parallel import thread_count
from cflib.study.jobs import sample_users
from cflib.study.runner import all_fits
from cflib.study.setup import MAX_RATINGS, PROFILES, as_list


@dataclass
class _Page:
    profile: str = "quick"
    seeds: list[int] = field(default_factory=list)
    started: float = field(default_factory=time.perf_counter)
    data: dict[str, tuple[str, int]] = field(default_factory=dict)  # checksum -> name, size
    numbered: dict[str, list[str]] = field(default_factory=dict)  # kind -> names


_page = _Page()


def begin(
    profile: str,
    datasets: str | Iterable[str] | None = None,
    *,
    seeds: int | Iterable[int] = 0,
    leaves_out: Mapping[str, str] | None = None,
    max_ratings: Mapping[str, int | None] | None = None,
    first_only: bool = False,
) -> dict[str, Ratings]:
    """Start a page, say which data and profile it uses, and return the data by name.

    Parameters
    ----------
    datasets : names or files, optional
        By default the book's own. A chapter that makes all its data itself passes `[]`.
    leaves_out : dict
        For a profile, the end of the sentence "This profile leaves out ...".
    max_ratings : dict
        For a profile, the size to which larger data is cut by sampling whole users.
        `smoke` has 20,000 unless it is given here.
    first_only : bool
        Use only the first of the datasets.
    """
    global _page
    _page = _Page(one_of("profile", profile, PROFILES), as_list(seeds))
    style.use()
    names = catalogue.book_datasets() if datasets is None else as_list(datasets)
    limit = {"smoke": MAX_RATINGS["smoke"], **(max_ratings or {})}.get(profile)
    data: dict[str, Ratings] = {}
    described = []
    for name in names[:1] if first_only else names:
        whole = catalogue.resolve(name)
        # Two files in different folders may share a name.
        ratings = replace(whole, name=str(name)) if whole.name in data else whole
        data[ratings.name] = ratings = uses(sample_users(ratings, limit))
        title = catalogue.dataset_title(name) if name in catalogue.NAMES else ratings.name
        sample = f"a sample of {len(ratings):,} of its " if len(ratings) < len(whole) else ""
        described.append(f"{escape(title)} ({sample}{len(whole):,} ratings)")
    sentences = [f"**Data:** {', '.join(described) or 'made on this page'}."]
    if datasets is None and any(name.startswith("synthetic") for name in data):
        sentences.append("Synthetic ratings stand in for real ones, which this run could not get.")
    sentences.append(f"**Profile:** `{profile}`.")
    if omitted := (leaves_out or {}).get(profile):
        sentences.append(f"It leaves out {omitted.rstrip('.')}.")
    if profile == "smoke":
        sentences.append("It only checks that the page runs: draw no conclusion from it.")
    _markdown("> " + " ".join(sentences), role="setting", data=list(data))
    return data


def pick[Choice](*, smoke: Choice, quick: Choice, full: Choice) -> Choice:
    """The value that belongs to this page's profile."""
    return {"smoke": smoke, "quick": quick, "full": full}[_page.profile]


def uses(ratings: Ratings) -> Ratings:
    """Enter ratings that the page made or loaded by itself in its provenance, and return them."""
    _page.data[ratings.checksum] = ratings.name, len(ratings)
    return ratings


def say(template: str, /, **values: Any) -> None:
    """Show generated Markdown. `values` fill the template as in `str.format`, and stay text."""
    _markdown(fill(template, **values), role="prose")


def figure(drawing: Figure, name: str, caption: str, alt: str) -> None:
    """Show a figure. `caption` is Markdown; `alt` describes it to a reader who cannot see it."""
    risky = [each for each, _ in _page.data.values() if "$" in each]
    for label in drawing.findobj(Text) if risky else ():
        if any(each in label.get_text() for each in risky):
            label.set_parse_math(False)
    image = base64.b64encode(style.png(drawing)).decode("ascii")
    shown = {"alt": alt, "width": round(drawing.get_figwidth() * 100)}
    display(
        {"image/png": image, "text/plain": f"<Figure: {alt}>"},
        metadata={"image/png": shown, "cflib": {"role": "figure", "name": _slug(name)}},
        raw=True,
    )
    _caption("Figure", name, caption)
    if path := _export_path(name, ".pdf"):
        drawing.savefig(path)


def table(frame: pd.DataFrame, name: str, caption: str, formats: Formats = ".4f") -> None:
    """Show a table, with its index unless that is unnamed row numbers.

    `formats` is a format spec for all floats, or a dict of them by column.
    """
    cells, index = formatted(frame, formats), _has_labels(frame)
    _caption("Table", name, caption)
    with pd.option_context("display.max_colwidth", None):
        html = cells.to_html(index=index, border=0, classes=["tex2jax_ignore", "mathjax_ignore"])
        text = cells.to_string(index=index)
    display({"text/html": html, "text/plain": text}, raw=True)
    export(frame, name)
    if path := _export_path(name, ".tex"):
        path.write_text(latex_table(cells, index), encoding="utf-8")


def export(frame: pd.DataFrame, name: str) -> None:
    """Under `cflib run`, write a table as CSV at full precision, without showing it."""
    if path := _export_path(name, ".csv"):
        frame.to_csv(path, index=_has_labels(frame), encoding="utf-8")


def end() -> None:
    """Close the page with its provenance, and export the table of all its fits."""
    if len(fits := all_fits()):
        export(fits, "fits")
    libraries = [f"{each} {version(each)}" for each in ("numba", "numpy", "scipy", "pandas")]
    data = [
        f"{escape(name)} ({size:,} ratings) `{checksum[:12]}`"
        for checksum, (name, size) in _page.data.items()
    ]
    facts = {
        "Data (SHA-256)": ", ".join(data) or "made on this page",
        "Profile": _page.profile,
        "Seeds": ", ".join(map(str, _page.seeds)),
        "Versions": f"cflib {cflib.__version__}, Python {platform.python_version()}, "
        + ", ".join(libraries),
        "Machine": f"{platform.system()} {escape(platform.machine())}, {os.cpu_count()} cores, "
        f"threads used: {thread_count()}",
        "Run": f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC, "
        f"in {time.perf_counter() - _page.started:.1f} s",
    }
    lines = "\n".join(f"- {label}: {fact}" for label, fact in facts.items())
    _markdown(f"**Provenance**\n\n{lines}", role="provenance")


def _markdown(text: str, **about: Any) -> None:
    display({"text/markdown": text, "text/plain": text}, metadata={"cflib": about}, raw=True)


def _caption(kind: str, name: str, caption: str) -> None:
    names = _page.numbered.setdefault(kind, [])
    if name not in names:  # a cell that is run again keeps its number
        names.append(name)
    role = f"{kind.lower()}-caption"
    _markdown(f"**{kind} {names.index(name) + 1}.** {caption}", role=role, name=_slug(name))


def _has_labels(frame: pd.DataFrame) -> bool:
    return frame.index.name is not None or not pd.api.types.is_integer_dtype(frame.index)


def _slug(name: str) -> str:
    return re.sub(r"\W+", "-", name.replace("++", "pp")).strip("-")


def _export_path(name: str, suffix: str) -> Path | None:
    if "CFLIB_EXPORT" not in os.environ:
        return None
    folder = Path(os.environ["CFLIB_EXPORT"], "figures" if suffix == ".pdf" else "tables")
    folder.mkdir(exist_ok=True)
    return folder / (_slug(name) + suffix)
