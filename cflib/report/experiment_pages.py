"""What the chapters on the thesis's experiments share: their opening, figures and tables."""

from collections.abc import Callable, Sequence
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from cflib.data.catalogue import DATASETS, SYNTHETIC, dataset_title
from cflib.metrics.tally import MAIN_MEASURES, as_loss
from cflib.report import findings, page, reference
from cflib.report.markup import escape
from cflib.study.quoted import APPENDIX_A
from cflib.study.setup import MAX_RATINGS, Setup
from cflib.study.tables import best, select, wide

SAMPLED = "part of the users of any dataset larger than MovieLens 1M"


def begin(
    profile: str, datasets: Any, models: Any, seeds: Any, protocol: str, quick_lacks: str
) -> Setup:
    """Open the page and load its data. `quick_lacks` says what the `quick` profile leaves out."""
    leaves_out = {
        "smoke": "most of the grid and of the ratings, and every epoch after the first few",
        "quick": quick_lacks if datasets == [] else f"{quick_lacks}, and {SAMPLED}",
    }
    data = page.begin(
        profile, datasets, seeds=seeds, leaves_out=leaves_out, max_ratings=MAX_RATINGS
    )
    return Setup(data, profile, seeds, models, protocol, note=page.uses)


def with_record(fits: pd.DataFrame, chapter: str, setup: Setup) -> pd.DataFrame:
    """The fits and, for a run without real data, the recorded fits on real data, marked as such."""
    recorded = reference.recorded_fits(chapter)
    if recorded.empty or not findings.lacks_real_data(setup):
        return fits
    recorded = recorded[recorded["dataset"].isin(list(DATASETS))]
    return pd.concat([fits, recorded.assign(recorded=True)], ignore_index=True)


def figures(
    fits: pd.DataFrame, draw: Callable[[pd.DataFrame], Figure], name: str, caption: str, alt: str
) -> None:
    """A figure for each dataset. `{data}` in the caption and the alt text stands for its name."""
    for dataset, rows in fits.groupby("dataset", sort=False):
        title = _title(str(dataset))
        notes = [caption.replace("{data}", escape(title))]
        if "recorded" in rows and rows["recorded"].notna().any():
            notes.insert(0, f"**Recorded** in {findings.origin()}, not computed by this build.")
        if rows["seed"].nunique() > 1:
            notes.append(f"There are {rows['seed'].nunique()} seeds.")
        if (rows["status"] == "diverged").any():
            lost = ", ".join(rows.loc[rows["status"] == "diverged", "model"].unique())
            notes.append(f"Some fits diverged, and have no value: {escape(lost)}.")
        drawing = draw(rows)
        if any("seconds" in axes.get_xlabel() + axes.get_ylabel() for axes in drawing.axes):
            notes.append(_timing(rows))
        page.figure(drawing, f"{name}-{dataset}", " ".join(notes), alt.replace("{data}", title))


def table(
    frame: pd.DataFrame, name: str, caption: str, formats: str | dict[Any, str] = ".4f"
) -> None:
    """Like `page.table`, with the names of datasets and measures as a reader knows them."""
    shown = frame.rename(columns={measure: measure.upper() for measure in MAIN_MEASURES})
    if "dataset" in shown.index.names:
        shown = shown.rename(index=_title, level="dataset")
    page.table(shown, name, caption, formats)


def optima(fits: pd.DataFrame, parameter: str) -> pd.DataFrame:
    """For each dataset, model and measure, the best value with the parameter that gave it."""
    rows = best(fits)
    settings = rows.groupby(["dataset", "model", "measure"])[parameter].unique()
    values = wide(rows)
    text = values.astype(object)
    for (dataset, model, measure), found in settings.items():
        at = " or ".join(f"{each:g}" for each in sorted(found) if pd.notna(each))
        value = f"{values.loc[(dataset, model), measure]:.4f}"
        text.loc[(dataset, model), measure] = f"{value} at {at}" if at else value
    return text


def best_steps(fits: pd.DataFrame) -> pd.DataFrame:
    """The epoch or trial at which each measure was best, as a mean over seeds."""
    steps = fits[fits["step"].notna()]
    found = best(steps.assign(criterion=steps["value"], epoch=steps["step"], step=float("nan")))
    return wide(found, column="epoch")


def beside_printed(fits: pd.DataFrame, dataset: str) -> pd.DataFrame:
    """One dataset's table of Appendix A: printed, where it is, and under each protocol."""
    own = select(fits, dataset=dataset)
    parts: dict[str, pd.DataFrame] = {}
    if dataset in APPENDIX_A.index:
        parts["printed (quoted)"] = APPENDIX_A.loc[dataset]
    for protocol, label in (("thesis", "thesis's protocol"), ("leak-free", "leak-free")):
        if len(rows := select(own, protocol=protocol)):
            parts[label] = wide(rows, by=["model"])
    both = pd.concat(parts, names=["source", "model"]).swaplevel()
    order = list(both.index.unique("model"))
    return both.sort_index(level="model", sort_remaining=False).loc[order]


def error_tables(fits: pd.DataFrame) -> None:
    """Appendix A's three tables, and one for each other dataset of the run."""
    for dataset in dict.fromkeys([*fits["dataset"], *APPENDIX_A.index.unique("dataset")]):
        rows = select(fits, dataset=dataset)
        caption = f"{escape(_title(dataset))}: each model at its best λ and epoch for each measure."
        if rows.empty:
            caption += " This run lacks the dataset, so only the thesis's numbers are quoted."
        elif "recorded" in rows and rows["recorded"].notna().any():
            caption += f" Our rows are **recorded** in {findings.origin()}."
        table(beside_printed(fits, dataset), f"errors-{dataset}", caption)


def protocol_gaps(fits: pd.DataFrame) -> pd.DataFrame:
    """By how many per cent each leak-free result is worse than under the thesis's protocol."""
    thesis, fair = (wide(select(fits, protocol=each)) for each in ("thesis", "leak-free"))
    gaps = 100 * (fair.reindex_like(thesis) / thesis - 1)
    return gaps.apply(lambda column: as_loss(column.name, column))


def _timing(rows: pd.DataFrame) -> str:
    counts: Sequence[Any] = sorted(rows["threads"].dropna().astype(int).unique())
    threads = " or ".join(map(str, counts)) + (" thread" if counts == [1] else " threads")
    company = "while other fits ran side by side" if rows["side_by_side"].any() else "one at a time"
    return f"Times are those of the real fits, on {threads}, {company}."


def _title(dataset: str) -> str:
    return dataset_title(dataset) if dataset in (*DATASETS, *SYNTHETIC) else dataset
