"""`PaperTable`: one table of our figures beside a paper's."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

Figure = float | None
Cell = str | Figure | tuple[Figure, ...]
"""Figures that belong together, such as precision and FNR, share a cell. None is no figure."""


@dataclass(frozen=True)
class PaperTable:
    paper: str
    experiment: str
    title: str
    """What the cells hold, with their units."""
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    simulated: bool
    origin: str = ""
    """The name of the label file, if there is one."""

    @property
    def caption(self) -> str:
        source = "simulated" if self.simulated else "real recordings"
        return f"{self.title} ({', '.join(filter(None, (source, self.origin)))})"

    def text_rows(self) -> list[list[str]]:
        return [[cell_text(cell) for cell in row] for row in self.rows]

    def as_markdown(self) -> str:
        header, *rows = (map(_plain, row) for row in (self.header, *self.text_rows()))
        lines = [f"| {' | '.join(row)} |" for row in (header, ["---"] * len(self.header), *rows)]
        return "\n".join([f"**{_plain(self.caption)}**", "", *lines, ""])

    def as_json(self) -> dict[str, Any]:
        return {
            "paper": self.paper,
            "experiment": self.experiment,
            "title": self.title,
            "simulated": self.simulated,
            "labels": self.origin or None,
            "rows": [dict(zip(self.header, row, strict=True)) for row in self.rows],
        }


def _plain(text: str) -> str:
    """Users name sites and files; their text must not become markup."""
    return re.sub(r"[\\`*<>\[\]|&~]|\b_|_\b", r"\\\g<0>", " ".join(text.split()))


def percent(share: Figure, digits: int = 2) -> Figure:
    return None if share is None else round(100 * float(share), digits)


def cell_text(cell: Cell) -> str:
    """
    >>> cell_text((98.96, None)), cell_text(100.0), cell_text("hall")
    ('98.96 / -', '100', 'hall')
    """
    if isinstance(cell, tuple):
        return " / ".join(map(cell_text, cell))
    return cell if isinstance(cell, str) else "-" if cell is None else f"{cell:g}"
