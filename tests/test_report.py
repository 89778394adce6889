"""What chapters call, and the commands that run them."""

import json
import re
from dataclasses import replace

import pandas as pd
import pytest
from bs4 import BeautifulSoup
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from nbformat.v4 import new_code_cell, new_notebook

from cflib.report import building, chapters, markup, page, style
from cflib.report.execution import ChapterFailed, execute_chapters
from cflib.report.typesetting import as_page

AWKWARD = ["<b>x</b>", "[red](x)", "$a$", "$\\nosuch$", "=1+1", "a_b *c*", "{x}`y`", "a|b & 50%"]


@pytest.fixture
def shown(monkeypatch, tmp_path):
    outputs = []
    monkeypatch.setattr(page, "display", lambda data, **_: outputs.append(data))
    monkeypatch.setenv("CFLIB_EXPORT", str(tmp_path))
    page.begin("quick", [])
    outputs.clear()
    return outputs


@pytest.fixture
def write_chapter(monkeypatch, tmp_path):
    """Replaces the book with one chapter, `trial`, made of the given cells."""
    monkeypatch.setattr(chapters, "SOURCES", tmp_path)
    (tmp_path / "_toc.yml").write_text(
        "{root: index, parts: [chapters: [file: notebooks/trial]]}", "utf-8"
    )
    (tmp_path / "notebooks").mkdir()

    def write(*cells):
        start = '# %% [markdown]\n# # Trial\n\n# %% tags=["parameters"]\nsize = 1\n'
        text = start + "".join(f"\n# %%\n{cell}\n" for cell in cells)
        (tmp_path / "notebooks" / "trial.py").write_text(text, "utf-8")

    return write


@given(st.sampled_from(AWKWARD) | st.text("ab <>&*_`[]()\\$#!|{}~", min_size=1))
def test_escaped_text_is_rendered_as_it_was_written(text):
    html = MarkdownIt().render(markup.fill("a{name}z", name=f"({text})"))
    rendered = BeautifulSoup(html, "html.parser")
    assert rendered.text.strip() == " ".join(f"a({text})z".split())
    assert {tag.name for tag in rendered.find_all()} <= {"p", "span"}


def test_a_table_stays_text_in_the_page_and_its_exports(shown, tmp_path):
    frame = pd.DataFrame({"λ_1": [1 / 3, None], "id": AWKWARD[:2]}, ["[a]", "$a$"])
    page.table(frame, "../errors", "Errors.")
    cells = BeautifulSoup(shown[1]["text/html"], "html.parser").find_all("td")
    assert [cell.text for cell in cells] == ["0.3333", "<b>x</b>", "–", "[red](x)"]
    exported = pd.read_csv(tmp_path / "tables" / "errors.csv", index_col=0)
    pd.testing.assert_frame_equal(exported, frame)
    latex = (tmp_path / "tables" / "errors.tex").read_text("ascii")
    assert r"{$\lambda$}\_1" in latex
    assert r"{}[a] & 0.3333 & \textless{}b\textgreater{}x" in latex
    assert r"\$a\$" in latex


def test_counts_are_grouped_and_ids_are_not():
    cells = markup.formatted(pd.DataFrame({"item": [68157], "ratings": [6815]}), ".1f")
    assert cells.iloc[0].tolist() == ["68157", "6,815"]


def test_a_figure_keeps_its_number_and_a_dataset_name_is_no_formula(shown, tmp_path, ratings):
    name = page.uses(replace(ratings, name=r"$\nosuch$.csv")).name
    figure, axes = style.subplots()
    axes.set_title(name)
    for figure_name in ("one", "two", "one"):
        page.figure(figure, figure_name, "Caption.", "Alt.")
    numbers = [re.search(r"\d", each["text/markdown"])[0] for each in shown[1::2]]
    assert numbers == ["1", "2", "1"]
    assert (tmp_path / "figures" / "two.pdf").read_bytes().startswith(b"%PDF")


def test_a_page_says_what_it_runs_on(shown):
    (sample,) = page.begin("smoke", "synthetic-1", leaves_out={"smoke": "the rest"}).values()
    page.end()
    setting, provenance = (each["text/markdown"] for each in shown)
    assert f"a sample of {len(sample):,} of its 200,000 ratings" in setting
    assert "It leaves out the rest." in setting
    assert sample.checksum[:12] in provenance


def test_each_model_has_a_look_of_its_own_in_any_spelling():
    names = ["SVD", "AFM", "SVD++", "RankSVD", "KNN", "KNN V2", "ItemKNN", "UserKNN"]
    for part in ("color", "marker"):
        assert len({style.look(name)[part] for name in names}) == len(names)
    assert style.look("SVDpp") == style.look("svd++")


def test_only_the_lines_that_show_results_are_folded(tmp_path):
    notebook = new_notebook(cells=[new_code_cell("x = fit()\nfor y in x:\n    page.say(y)")])
    work, showing = as_page(notebook, "trial", tmp_path).cells
    assert (work.source, chapters.tags(work)) == ("x = fit()", [])
    assert chapters.tags(showing) == ["hide-input"]


@pytest.mark.parametrize(("profile", "cells"), [("quick", 1), ("full", 2)])
def test_injected_parameters_are_shown_only_if_they_change_something(profile, cells, tmp_path):
    defaults = new_code_cell("profile = 'quick'  # the default\nseeds = 0")
    injected = new_code_cell(f'profile = "{profile}"', metadata={"tags": ["injected-parameters"]})
    assert len(as_page(new_notebook(cells=[defaults, injected]), "trial", tmp_path).cells) == cells


@pytest.mark.parametrize(
    ("name", "typed", "value"),
    [
        ("factors", "[8, 16]", [8, 16]),
        ("grid", "[1e-3,0]", [0.001, 0]),
        ("models", "[svd, SVD++, mine.py:MyModel]", ["svd", "SVD++", "mine.py:MyModel"]),
        ("datasets", r"[C:\data\a.csv, 'b, c.csv']", [r"C:\data\a.csv", "b, c.csv"]),
        ("path", "2020", "2020"),
        ("path", 'it\'s "here".csv', 'it\'s "here".csv'),
        ("protocol", "leak-free", "leak-free"),
        ("flag", "false", False),
    ],
)
def test_parameters_are_read_as_typed(name, typed, value):
    assert chapters.parse_parameters([(name, typed)]) == {name: value}


@pytest.mark.parametrize(
    ("chapter", "parameters", "hint"),
    [
        ("featuresize", {}, "feature_size"),
        ("feature_size", {"factor": 8}, "factors"),
        ("feature_size", {"datasets": ["synthetic-1", "ml100k"]}, "ml-100k"),
        ("feature_size", {"models": "svdd"}, "SVD"),
        ("feature_size", {"profile": "ful"}, "full"),
    ],
)
def test_a_misspelling_fails_before_anything_is_written(chapter, parameters, hint, tmp_path):
    with pytest.raises(ValueError, match=f"(?i)Did you mean '{hint}'"):
        building.run_chapter(chapter, parameters, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_every_chapter_is_in_the_book_and_has_its_parts():
    files = {path.stem for path in (chapters.SOURCES / "notebooks").glob("*.py")}
    assert files == set(chapters.chapter_names())
    for name in files:
        notebook = chapters.read_chapter(name)
        text = "\n".join(cell.source for cell in notebook.cells)
        assert text.startswith("# "), name
        assert "profile" in chapters.parameter_names(notebook), name
        assert text.endswith("page.end()"), name
        assert name in ("conclusion", "errata") or "## Exercise" in text, name


def test_an_edited_notebook_is_not_overwritten(write_chapter, tmp_path):
    write_chapter("print(size)")
    (path,) = chapters.write_notebooks(tmp_path / "mine")
    chapters.write_notebooks(tmp_path / "mine")
    with pytest.raises(ValueError, match="not from an earlier run"):
        building.run_chapter("trial", {}, tmp_path / "mine")
    path.write_text("my work", "utf-8")
    with pytest.raises(ValueError, match=r"different trial\.ipynb"):
        chapters.write_notebooks(tmp_path / "mine")
    assert path.read_text("utf-8") == "my work"
    chapters.write_notebooks(tmp_path / "mine", overwrite=True)
    assert json.loads(path.read_text("utf-8"))["metadata"]["kernelspec"]["name"] == "python3"


def test_a_parameter_reaches_the_kernel_as_text(write_chapter):
    write_chapter("print(size)")
    text = "é \"a\" 'b' C:\\new {x}"
    (chapter,) = execute_chapters(["trial"], {"size": text})
    assert chapter.notebook.cells[-1].outputs[0].text == text + "\n"


@pytest.mark.parametrize(
    ("cell", "cause"),
    [("1 / 0", "ZeroDivisionError"), ("import os; os._exit(1)", "the kernel died")],
)
def test_a_failure_names_chapter_and_cell(write_chapter, cell, cause):
    write_chapter(cell, "print('too late')")
    with pytest.raises(ChapterFailed, match=re.escape(f"trial, cell 3 ({cell}): {cause}")):
        list(execute_chapters(["trial"], {}))
