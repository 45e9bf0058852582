"""The code that the manual shows is the source's."""

import ast
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = "\n".join(page.read_text("utf-8") for page in sorted(ROOT.glob("docs/*.md")))
BLOCKS = re.findall(r"<!-- source: (\S+) (\w+) -->\s+```python\n(.*?)\n```", PAGES, re.DOTALL)


def docstring_and_code(text, name):
    """A function's docstring, and the exact text of the rest."""
    (function,) = [node for node in ast.parse(text).body if getattr(node, "name", "") == name]
    lines, first = text.splitlines(), function.body[0]
    before, after = lines[function.lineno - 1 : first.lineno - 1], first.lineno - 1
    if docstring := ast.get_docstring(function):
        after = first.end_lineno
    return docstring or "", before, "\n".join(lines[after : function.end_lineno]).strip("\n")


@pytest.mark.parametrize(("path", "name", "block"), BLOCKS, ids=[name for _, name, _ in BLOCKS])
def test_a_block_is_its_source_with_the_docstring_cut_short(path, name, block):
    whole, *source = docstring_and_code((ROOT / path).read_text("utf-8"), name)
    beginning, *shown = docstring_and_code(block, name)
    assert shown == source
    assert whole.startswith(beginning)


def test_every_mark_has_its_block():
    assert len(BLOCKS) == PAGES.count("<!-- source:") > 0
