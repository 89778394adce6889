"""The examples of the README and the guide, each page's in order, on small invented files."""

import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from samples import taste_ratings
from typer.main import get_command

import cflib
from cflib.cli import app, main
from cflib.data import catalogue
from cflib.report.chapters import check_parameters, parse_parameters

ROOT = Path(__file__).resolve().parents[1]
BLOCK = re.compile(r"^(<!-- not run -->\n)?```(\S*)[^\n]*\n(.*?)^```$", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^(?:\$ |.*python -m )?cflib (.*)", re.MULTILINE)
LONG_RUNNING = ("book", "run", "record")  # their arguments are checked; `make test` runs the rest


def examples(path):
    """(language, text) for each Python block and each cflib command."""
    for skipped, language, text in BLOCK.findall(path.read_text("utf-8")):
        if not skipped and language == "python":
            yield "python", text
        elif not skipped:
            yield from (("command", line) for line in COMMAND.findall(text))


PAGES = [ROOT / "README.md", *sorted((ROOT / "book" / "guide").glob("*.md"))]


@pytest.fixture
def readers_folder(monkeypatch, tmp_path):
    """The files that the examples name, and a stand-in for every dataset."""
    frame = taste_ratings().to_frame().assign(item=lambda rows: rows["item"] - 100)
    items = pd.DataFrame({"item": np.arange(1, 51)})
    files = {
        "ratings.csv": frame,
        "pairs.csv": frame[["user", "item"]].head(),
        "shown.csv": frame[["user", "item"]].head(),
        "mine.csv": frame[["item", "rating"]].head(),
        "in_stock.csv": items,
        "movies.csv": items.assign(title=[f"Film {item}" for item in items["item"]]),
    }
    for name, table in files.items():
        table.to_csv(tmp_path / name, index=False)
    monkeypatch.chdir(tmp_path)
    for module in (cflib, catalogue):  # in this order, or cflib's lazy import keeps the stand-in
        monkeypatch.setattr(module, "load", lambda name: cflib.Ratings.from_frame(frame))
    monkeypatch.setattr(catalogue, "fetch", lambda name: [])


def run_command(line):
    name, *arguments = shlex.split(line, comments=True)
    if name in LONG_RUNNING or "--fetch" in arguments:
        given = get_command(app).commands[name].make_context(name, arguments).params
        if name == "run":
            check_parameters(given["chapter"], parse_parameters(given["parameters"] or []))
        return
    hurried = ["--minutes", "0.1"] if name == "compare" else []
    with pytest.raises(SystemExit) as stopped:
        main([name, *arguments, *hurried])
    assert stopped.value.code == 0, line


@pytest.mark.parametrize(
    "path", [page for page in PAGES if any(examples(page))], ids=lambda p: p.name
)
def test_the_examples_run(path, readers_folder):
    names = {"__name__": "__main__", "cflib": cflib}
    for language, text in examples(path):
        if language == "command":
            run_command(text)
            continue
        if file_name := re.match(r"# (\w+\.py)\n", text):
            Path(file_name[1]).write_text(text, "utf-8")
        exec(compile(text, path.name, "exec"), names)
