"""The boundaries after each example, as a table for the terminal or the notebook."""

import itertools
from typing import Any, NamedTuple

from skcourse._core.estimator import public
from skcourse._core.markup import plain_text
from skcourse.concept._hypothesis import Hypothesis, show

MAX_TRACE_ROWS = 1000
_SHOWN_HYPOTHESES = 20


@public
class TraceStep(NamedTuple):
    """One example, and the boundaries after it.

    Attributes
    ----------
    row : int
        Its position among all the examples seen, from 0.
    example : dict
        Its values, by column name.
    label : object
        Its class.
    specific, general : list of Hypothesis
        S and G. Both are empty after a collapse. Find-S keeps no G, and has None.
    """

    row: int
    example: dict[str, Any]
    label: Any
    specific: list[Hypothesis]
    general: list[Hypothesis] | None


@public
class Trace(list[TraceStep]):
    """A list with a `TraceStep` for each example. It prints as a table, in notebooks too."""

    def __repr__(self) -> str:
        lines = [
            line for cells in self._cells() for line in itertools.zip_longest(*cells, fillvalue="")
        ]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(repr(self))

    def _repr_html_(self) -> str:
        header, *rows = self._cells()
        body = "".join(_html_row(cells, "td") for cells in rows)
        return (
            '<table class="tex2jax_ignore mathjax_ignore">'
            f"<thead>{_html_row(header, 'th')}</thead><tbody>{body}</tbody></table>"
        )

    def _cells(self) -> list[list[list[str]]]:
        """The header and the rows. A cell is a list of lines."""
        has_general = any(step.general is not None for step in self)
        names = list(self[0].example) if self else []
        titles = ["row", ", ".join(names), "class", "S", *["G"] * has_general]
        rows = [[[title] for title in titles]]
        for step in self:
            texts = [str(step.row), ", ".join(map(show, step.example.values())), show(step.label)]
            boundaries = [step.specific, step.general or []][: 1 + has_general]
            rows.append([[text] for text in texts] + [_lines(each) for each in boundaries])
        return rows


def _lines(boundary: list[Hypothesis]) -> list[str]:
    lines = [str(hypothesis) for hypothesis in boundary[:_SHOWN_HYPOTHESES]]
    if len(boundary) > len(lines):
        lines.append(f"and {len(boundary) - len(lines):,} more")
    return lines or ["none"]


def _html_row(cells: list[list[str]], tag: str) -> str:
    style = "text-align: left; vertical-align: top; white-space: pre"
    texts = ("<br>".join(map(plain_text, lines)) for lines in cells)
    return "<tr>" + "".join(f'<{tag} style="{style}">{text}</{tag}>' for text in texts) + "</tr>"
