"""`python -m benchmarks.summary [FOLDER]` turns the results into the guide's tables and chart."""

import sys
from pathlib import Path

import pandas as pd

from cflib.report import style

GUIDE = Path(__file__).resolve().parents[1] / "book" / "guide" / "measured"
DATA = {
    "filmtrust": "FilmTrust",
    "ml-1m": "ML-1M",
    "jester": "Jester",
    "synthetic-10m": "synthetic 10M",
    "synthetic-100m": "synthetic 100M",
}
CHARTED = {
    ("SVD, 30 factors: epoch", "ml-1m"): "SVD epoch, 30 factors",
    ("SVD, 32 factors: epoch", "ml-1m"): "SVD epoch, 32 factors",
    ("SVD, 100 factors: epoch", "ml-1m"): "SVD epoch, 100 factors",
    ("SVD, 30 factors: epoch", "synthetic-10m"): "SVD epoch, 30 factors, synthetic 10M",
    ("SVD, 100 factors: epoch", "synthetic-10m"): "SVD epoch, 100 factors, synthetic 10M",
    ("DataFrame to RMSE 0.85", "ml-1m"): "DataFrame to RMSE 0.850",
    ("DataFrame to RMSE 0.85: the fit alone", "ml-1m"): "The fit alone, to RMSE 0.850",
    ("SVD++, 30 factors: epoch", "ml-1m"): "SVD++ epoch, 30 factors",
    ("item KNN: fit", "ml-1m"): "Item KNN, fit",
    ("item KNN: fit and predict", "ml-1m"): "Item KNN, fit and predict",
    ("user KNN: fit and predict", "ml-1m"): "User KNN, fit and predict",
    ("top 10 for all, 30 factors", "ml-1m"): "Top 10 for all users, 30 factors",
    ("top 10 for all, 100 factors", "ml-1m"): "Top 10 for all users, 100 factors",
}


def duration(seconds):
    return f"{seconds * 1000:.2g} ms" if seconds < 0.0995 else f"{float(f'{seconds:.3g}'):,g} s"


def cell(row, *extras):
    """A time, marked if it is an estimate, with the error or the memory beside it."""
    mark = "~" if "estimated" in str(row["note"]) else ""
    formats = {"rmse": "{:#.4g}", "peak_mb": "{:,.0f} MB"}  # the results keep four digits
    beside = [formats[name].format(row[name]) for name in extras if pd.notna(row[name])]
    return mark + duration(row["seconds"]) + (f" ({', '.join(beside)})" if beside else "")


def crossed(rows, down, across, *extras):
    texts = rows.assign(text=[cell(row, *extras) for _, row in rows.iterrows()])
    table = texts.pivot_table("text", down, across, aggfunc="first", sort=False)
    return table.rename(index=DATA, columns=DATA).fillna("").reset_index()


def races(rows):
    """Each race against its fastest peer, at the peer's better thread count."""
    for (work, data), label in CHARTED.items():
        race = rows[(rows["work"] == work) & (rows["data"] == data)]
        ours = race[race["contender"] == "cflib"].iloc[0]
        peer = race[~race["contender"].str.startswith("cflib")].sort_values("seconds").iloc[0]
        yield {
            "work": label,
            "cflib": cell(ours, "rmse"),
            "fastest peer": peer["contender"],
            "its time": cell(peer, "rmse"),
            "ratio": peer["seconds"] / ours["seconds"],
        }


def chart(table):
    figure, axes = style.subplots(height=4.4)
    labels = table["work"] + " (" + table["fastest peer"].str.partition(",")[0] + ")"
    bars = axes.barh(labels, table["ratio"] - 1, left=1)
    axes.bar_label(bars, [f"{ratio:,.{int(ratio < 20)}f}×" for ratio in table["ratio"]], padding=3)
    axes.set(xscale="log", xlim=(1, 5 * table["ratio"].max()), xlabel="Peer's time ÷ cflib's")
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.invert_yaxis()
    return style.png(figure)


def peers(rows):
    table = pd.DataFrame(races(rows))
    (GUIDE / "ratios.png").write_bytes(chart(table))
    yield "races", table.assign(ratio=table["ratio"].map("{:,.1f}×".format))
    epochs = rows[rows["work"].str.match(r"SVD, \d+ factors: epoch") & (rows["data"] == "ml-1m")]
    epochs = epochs.assign(work=epochs["work"].str.extract(r"(\d+ factors)")[0])
    yield "epochs", crossed(epochs, "contender", "work")
    whole = rows[rows["work"] == "SVD, 30 factors: fit of 31 epochs"]
    whole = whole[whole["contender"].isin(["cflib", "Cornac", "Surprise"])]
    others = rows[rows["work"].str.contains("busy: epoch|GlobalEffects|NAMF|dKNN")]
    yield "others", listed(pd.concat([whole, others]), "work", "contender")


def listed(rows, *columns):
    texts = [cell(row, "rmse") for _, row in rows.iterrows()]
    return rows[list(columns)].assign(**{"time (RMSE)" if rows["rmse"].any() else "time": texts})


def start_up(rows):
    yield "start-up", listed(rows.replace("cflib --help", "`cflib --help`"), "work")


def myfm(rows):
    work = rows["work"].str.replace(r"Blend\(.*", "Blend", regex=True)
    yield "myfm", crossed(rows.assign(work=rows["contender"] + ": " + work), "work", "data", "rmse")


def python(rows):
    steps = rows[rows["model"].isna()]
    yield "reading", crossed(steps.assign(work=_by_whom(steps)), "work", "data")
    for work, own in rows[rows["model"].notna()].groupby("work", sort=False):
        extras = {"fit": ["peak_mb"], "evaluate": ["rmse"]}.get(work, [])
        yield work.partition(",")[0], crossed(own, "model", "data", *extras)


def commands(rows):
    small = rows["data"] == "filmtrust"
    yield "commands", crossed(rows[small].replace("^cflib ", "", regex=True), "model", "work")
    yield "commands-svd", crossed(rows[~small], "work", "data", "peak_mb")


def scale(rows):
    work = rows["model"].fillna("") + rows["work"].str.replace("large ", ", ")
    rows = rows.assign(work=work.where(rows["contender"] == "cflib", _by_whom(rows)))
    yield "scale", crossed(rows, "work", "data", "peak_mb")


def _by_whom(rows):
    return rows["work"].where(rows["contender"] == "cflib", rows["work"] + ", " + rows["contender"])


def markdown(table):
    lines = [table.columns, ["---"] * table.shape[1], *table.to_numpy()]
    return "".join(f"| {' | '.join(map(str, line))} |\n" for line in lines)


def main(folder="_build/benchmarks"):
    GUIDE.mkdir(exist_ok=True)
    for suite in (start_up, peers, myfm, python, commands, scale):
        path = Path(folder) / f"{suite.__name__.replace('_', '-')}.csv"
        if path.exists():
            for name, table in suite(pd.read_csv(path, skiprows=1, encoding="utf-8")):
                (GUIDE / f"{name}.md").write_bytes(markdown(table).encode("utf-8"))


if __name__ == "__main__":
    main(*sys.argv[1:])
