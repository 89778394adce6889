"""From an executed notebook to a page, with what Jupyter lacks: real figures and folded cells."""

import ast
import base64
import copy
import re
from itertools import takewhile
from pathlib import Path
from typing import Any

import yaml
from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_output

from cflib.report.chapters import tags

_SOLUTION = {"code_prompt_show": "Solution", "code_prompt_hide": "Solution"}
_CODE = {"code_prompt_show": "Show code", "code_prompt_hide": "Hide code"}
_SHOWING = re.compile(
    r"(page|pages|talk_pages|findings)\.(say|show|figure|table|error_tables|export)\w*"
)


def as_page(notebook: NotebookNode, name: str, folder: Path) -> NotebookNode:
    """A copy of the notebook for Jupyter Book. Its images are written under `folder`."""
    page = copy.deepcopy(notebook)
    cells: list[NotebookNode] = []
    for cell in page.cells:
        if "injected-parameters" in tags(cell) and _sets_nothing_new(cell, cells[-1]):
            continue
        if cell.cell_type == "code":
            cells += _folded(cell)
            cell.outputs = _typeset(cell.outputs, folder / "figures", name)
        else:
            cells.append(cell)
    page.cells = cells
    return page


def data_used(notebook: NotebookNode) -> list[str]:
    """The names of the datasets with which the chapter began."""
    outputs = (output for cell in notebook.cells for output in cell.get("outputs", []))
    return [name for output in outputs for name in _about(output).get("data", [])]


def _sets_nothing_new(cell: NotebookNode, before: NotebookNode) -> bool:
    new, old = (set(map(ast.unparse, ast.parse(each.source).body)) for each in (cell, before))
    return new <= old


def _folded(cell: NotebookNode) -> list[NotebookNode]:
    """Fold a solution whole, and of any other cell the closing lines that only show results."""
    if "solution" in tags(cell):
        cell.metadata.update(tags=["hide-cell"], mystnb=_SOLUTION)
        return [cell]
    if "hide-input" in tags(cell):
        cell.metadata["mystnb"] = _CODE
        return [cell]
    if cell.source == "page.end()":
        cell.metadata["tags"] = ["remove-input"]
        return [cell]
    showing = list(takewhile(_only_shows, reversed(ast.parse(cell.source).body)))
    if not showing:
        return [cell]
    lines, first = cell.source.split("\n"), showing[-1].lineno - 1
    work, cell.source = "\n".join(lines[:first]).strip(), "\n".join(lines[first:])
    cell.metadata.update(tags=["hide-input"], mystnb=_CODE)
    return [new_code_cell(work), cell] if work else [cell]


def _only_shows(statement: ast.stmt) -> bool:
    match statement:
        case ast.Expr(ast.Call(function)):
            return bool(_SHOWING.fullmatch(ast.unparse(function)))
        case ast.For(body=body, orelse=rest) | ast.If(body=body, orelse=rest):
            return all(_only_shows(each) for each in body + rest)
    return False


def _typeset(outputs: list[NotebookNode], images: Path, chapter: str) -> list[NotebookNode]:
    typeset, waiting = [], iter(outputs)
    for output in waiting:
        about = _about(output)
        if about.get("role") == "provenance":
            output = _myst(f":::{{container}} provenance\n{output.data['text/markdown']}\n:::")
        elif about.get("role") == "figure":
            image = images / f"{chapter}-{about['name']}.png"
            images.mkdir(parents=True, exist_ok=True)
            image.write_bytes(base64.b64decode(output.data["image/png"]))
            options = yaml.safe_dump({"alt": output.metadata["image/png"]["alt"]}, width=10_000)
            caption = next(waiting).data["text/markdown"]
            target = f"{images.name}/{image.name}"
            output = _myst(f":::{{figure}} {target}\n---\n{options}---\n{caption}\n:::")
        typeset.append(output)
    return typeset


def _myst(text: str) -> NotebookNode:
    return new_output("display_data", {"text/markdown": text})


def _about(output: NotebookNode) -> dict[str, Any]:
    """What `cflib.report.page` noted about an output."""
    return output.get("metadata", {}).get("cflib", {})
