"""The chapters: where they are, their parameters, and each as an editable notebook."""

import ast
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import jupytext
import nbformat
import yaml
from nbformat import NotebookNode

from cflib.runtime.checks import one_of
from cflib.runtime.files import atomic_path
from cflib.study.setup import PROFILES
lazy from cflib.data.catalogue import check_dataset
lazy from cflib.study.lineup import check_model_name

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries the book inside the package; a checkout has it beside the package.
SOURCES = _PACKAGE / "_book" if (_PACKAGE / "_book").is_dir() else _PACKAGE.parent
_NAMES = ("datasets", "models", "path", "profile")  # parameters whose values are never numbers


def page_names() -> list[str]:
    """Every page's path without its suffix, in the book's order."""
    contents = yaml.safe_load((SOURCES / "_toc.yml").read_text(encoding="utf-8"))
    pages = [entry["file"] for part in contents["parts"] for entry in part["chapters"]]
    return [contents["root"], *pages]


def chapter_names() -> list[str]:
    """The pages that are notebooks."""
    return [Path(page).name for page in page_names() if page.startswith("notebooks/")]


def read_chapter(name: str) -> NotebookNode:
    """The chapter as a notebook without outputs, with its solutions folded."""
    path = SOURCES / "notebooks" / f"{one_of('chapter', name, chapter_names())}.py"
    notebook = jupytext.reads(path.read_text(encoding="utf-8"), fmt="py:percent")
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    notebook.metadata = {"kernelspec": kernel, "language_info": {"name": "python"}}
    for number, cell in enumerate(notebook.cells):
        cell.id = f"cell-{number}"
        cell.metadata.pop("lines_to_next_cell", None)
        if "solution" in tags(cell):
            cell.metadata.update(jupyter={"source_hidden": True}, collapsed=True)
        if cell.source.endswith("page.end()"):  # provenance differs from run to run
            cell.metadata["tags"] = [*tags(cell), "nbval-ignore-output"]
    return notebook


def tags(cell: NotebookNode) -> list[str]:
    return cell.metadata.get("tags", [])


def title(notebook: NotebookNode) -> str:
    return notebook.cells[0].source.partition("\n")[0].removeprefix("# ")


def parameter_names(notebook: NotebookNode) -> list[str]:
    """The names that the `parameters` cell assigns."""
    source = "\n".join(cell.source for cell in notebook.cells if "parameters" in tags(cell))
    names = (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Name))
    return [node.id for node in names if isinstance(node.ctx, ast.Store)]


def parse_parameters(pairs: Iterable[tuple[str, str]]) -> dict[str, Any]:
    """Values as typed after `-p`: a Python literal, a list such as [svd, afm], or else text."""

    def parse(name: str, text: str) -> Any:
        if text.startswith("[") and text.endswith("]"):
            try:
                entries = yaml.load(text, yaml.BaseLoader)  # every entry stays text
            except yaml.YAMLError:
                raise ValueError(f"{name}: cannot read {text} as a list like [8, 16].") from None
            if all(isinstance(entry, str) for entry in entries):
                return [parse(name, entry) for entry in entries]
        try:
            return text if name in _NAMES else ast.literal_eval(text)
        except ValueError, SyntaxError:
            return {"true": True, "false": False, "null": None}.get(text, text)

    return {name: parse(name, text) for name, text in pairs}


def check_parameters(chapter: str, parameters: Mapping[str, Any]) -> None:
    """Refuse a misspelt parameter, profile, dataset or model before anything runs."""
    known = parameter_names(read_chapter(chapter))
    for name in parameters:
        one_of(f"{chapter} parameter", name, known)
    for name, value in parameters.items():
        for each in value if isinstance(value, list) else [value]:
            if name == "profile":
                one_of("profile", value, PROFILES)
            elif name in ("datasets", "path"):
                check_dataset(each)
            elif name == "models":
                check_model_name(each)


def write_notebook(notebook: NotebookNode, path: Path) -> None:
    with atomic_path(path) as scratch:
        scratch.write_text(nbformat.writes(notebook) + "\n", encoding="utf-8")


def write_notebooks(folder: Path, overwrite: bool = False) -> list[Path]:
    """Write every chapter as an editable notebook. One that was changed there is kept safe."""
    notebooks = {folder / f"{name}.ipynb": read_chapter(name) for name in chapter_names()}
    changed = [
        path.name
        for path, notebook in notebooks.items()
        if path.exists() and path.read_text(encoding="utf-8") != nbformat.writes(notebook) + "\n"
    ]
    if changed and not overwrite:
        raise ValueError(
            f"{folder} already holds a different {', '.join(changed)}. "
            "Choose another folder, or pass --overwrite to lose those changes."
        )
    for path, notebook in notebooks.items():
        write_notebook(notebook, path)
    return list(notebooks)
