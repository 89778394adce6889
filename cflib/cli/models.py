"""`cflib fit`, `cflib predict` and `cflib recommend`."""

import ast
import time
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Context, Option

import cflib
from cflib.cli import options
from cflib.cli.console import OUT_SUFFIXES, check_out, tell, write_data
lazy from cflib.data import catalogue
lazy from cflib.data.reader import Reading, read_columns, read_exclusions, read_titles
lazy from cflib.models.catalogue import find_model

Saved = Annotated[Path, Argument(metavar="MODEL", help="A file that `cflib fit` wrote.")]
Out = Annotated[
    Path | None,
    Option(metavar="FILE", help="Write to a .csv, .parquet or .xlsx file, not to standard output."),
]
Titles = Annotated[
    Path | None, Option(metavar="FILE", help="Item ids and their titles, such as movies.csv.")
]


def fit(
    context: Context,
    source: options.Source,
    model: Annotated[str, Option(metavar="NAME", help="svd, item-knn, bayesian-mf, ...")] = "svd",
    parameters: Annotated[
        list[tuple[str, str]] | None,
        Option("-p", "--parameter", metavar="NAME VALUE", help="Such as -p factors 64."),
    ] = None,
    out: Annotated[Path, Option(metavar="FILE", help="Where to save it.")] = Path("model.npz"),
    titles: Titles = None,
    folder: options.Data = None,
    user_column: options.UserColumn = None,
    item_column: options.ItemColumn = None,
    rating_column: options.RatingColumn = None,
    time_column: options.TimeColumn = None,
    scale: options.Scale = None,
    threshold: options.Threshold = None,
    date_format: options.DateFormat = None,
    decimal: options.Decimal = None,
    sheet: options.Sheet = None,
) -> None:
    """Fit a model to all the ratings in a file, and save it."""
    check_out(out, None, source, titles)
    unfitted = find_model(model)().clone(**{k: _literal(text) for k, text in parameters or []})
    ratings = read_source(source, context).ratings
    if titles is not None:
        ratings = replace(ratings, titles=read_titles(titles, ratings.item_ids))
    if ratings.values.min() == ratings.values.max():
        tell("Warning: all the ratings are equal, so the model has nothing to learn from.")
    started = time.perf_counter()
    fitted = unfitted.fit(ratings)
    fitted.save(out)
    tell(f"Fitted {fitted.frozen()!r} in {time.perf_counter() - started:.1f} s. Wrote {out}.")


def predict(
    context: Context,
    saved: Saved,
    pairs: Annotated[Path, Argument(help="A file with a user, an item and any time in each row.")],
    out: Out = None,
    user_column: options.UserColumn = None,
    item_column: options.ItemColumn = None,
    time_column: options.TimeColumn = None,
    date_format: options.DateFormat = None,
    sheet: options.Sheet = None,
) -> None:
    """Predict a rating for each pair of a user and an item."""
    check_out(out, OUT_SUFFIXES, saved, pairs)
    model = cflib.load_model(saved)
    asked = read_columns(pairs, ("user", "item"), ("time",), **reading_options(context))
    frame = asked[["user", "item"]].assign(
        prediction=model.predict(asked["user"], asked["item"], asked.get("time")),
        known_user=model.knows_users(asked["user"]),
        known_item=model.knows_items(asked["item"]),
    )
    if unknown := int((~(frame["known_user"] & frame["known_item"])).sum()):
        tell(
            f"{unknown:,} of {len(frame):,} pairs have an unknown user or item, "
            "and get the bias prediction."
        )
    write_data(frame, out)


def recommend(
    saved: Saved,
    user: Annotated[
        list[str] | None, Option(metavar="ID", help="For this user. May be repeated.")
    ] = None,
    everyone: Annotated[bool, Option("--all", help="For every known user.")] = False,
    ratings: Annotated[
        Path | None, Option(metavar="FILE", help="For a newcomer who gave these items and ratings.")
    ] = None,
    n: Annotated[int, Option("-n", min=1, help="The length of each list.")] = 10,
    candidates: Annotated[
        Path | None, Option(metavar="FILE", help="Offer only these items.")
    ] = None,
    exclude: Annotated[
        Path | None, Option(metavar="FILE", help="Never offer these items, or user-item pairs.")
    ] = None,
    min_ratings: Annotated[
        int | None, Option(min=0, help="Items with fewer ratings come after all the others.")
    ] = None,
    titles: Titles = None,
    out: Out = None,
) -> None:
    """List the best items that a user has not rated."""
    if bool(user) + everyone + (ratings is not None) != 1:
        raise ValueError("Say who the lists are for, with one of --user, --all and --ratings.")
    check_out(out, OUT_SUFFIXES, saved, ratings, candidates, exclude, titles)
    model = cflib.load_model(saved)
    if titles is not None:
        model.titles_ = read_titles(titles, model.item_ids_)
    limits = {
        "candidates": None if candidates is None else read_columns(candidates, ("item",))["item"],
        "exclude": None if exclude is None else read_exclusions(exclude),
        "min_ratings": min_ratings,
    }
    if candidates is not None:
        _tell_unknown(limits["candidates"], model.knows_items, "candidates are never offered")
    if ratings is not None:
        given = read_columns(ratings, ("item", "rating"), ("user",))
        lists = model.recommend_for(given, n, **limits)
        _tell_unknown(given["item"], model.knows_items, "rated items are left out")
    else:
        lists = model.recommend(user or None, n, **limits)
        _tell_unknown(user or [], model.knows_users, "users get the list of the bias prediction")
    write_data(lists, out)


def reading_options(context: Context) -> dict[str, Any]:
    """The options of the panel "Reading the file" that were given, as the reader names them."""
    names = [f"{role}_column" for role in ("user", "item", "rating", "time")]
    names += ["scale", "threshold", "date_format", "decimal", "sheet"]
    given = (name for name in names if context.params.get(name) not in (None, ()))
    return {name.removesuffix("_column"): context.params[name] for name in given}


def read_source(source: str | Path, context: Context) -> Reading:
    """Read a file or a named dataset, and say what was read."""
    reading = catalogue.read_source(source, **reading_options(context))
    for sentence in reading.summary():
        tell(sentence)
    return reading


def _literal(text: str) -> Any:
    """64, 0.1, None and true are what they seem; anything else is a word."""
    try:
        return ast.literal_eval(text.capitalize() if text.isalpha() else text)
    except ValueError, SyntaxError:
        return text


def _tell_unknown(ids: Any, knows: Any, consequence: str) -> None:
    unknown = [each for each, is_known in zip(ids, knows(ids), strict=True) if not is_known]
    if unknown:
        tell(f"Unknown {consequence}: {len(unknown):,} of {len(ids):,}, such as {unknown[0]!r}.")
