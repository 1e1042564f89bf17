"""One self-contained HTML page of text, tables and pictures. All text is escaped."""

import base64
import io
import os
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import cycle

import jinja2
import matplotlib
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

from stillroom.evaluate.report.tables import Table
from stillroom.files import write_atomically

# Okabe and Ito's colours, which stay apart for colour-blind readers.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#999999")

_DOTS_PER_INCH = 144
_CSS_PIXELS_PER_INCH = 96


@dataclass(frozen=True)
class Picture:
    svg: bytes
    width_px: int
    caption: str


@dataclass(frozen=True)
class Section:
    title: str
    parts: Sequence[str | Table | Picture]
    """A string is a paragraph."""


@contextmanager
def drawing(width_in: float, height_in: float) -> Iterator[Figure]:
    """A figure in the reports' style. Draw it, and call `picture`, inside the block."""
    with matplotlib.rc_context(
        {
            "text.parse_math": False,  # a user's label may hold dollar signs
            "axes.formatter.use_mathtext": False,
            "axes.prop_cycle": cycler(color=COLOURS),
            "axes.spines.top": False,
            "axes.spines.right": False,
            "axes.titlesize": 10,
            "font.size": 9,
            "svg.fonttype": "none",  # the reader's own fonts draw the text, in any script
            "svg.hashsalt": "stillroom",
            "legend.frameon": False,
        }
    ):
        yield Figure(figsize=(width_in, height_in), layout="constrained")


def line_styles() -> Iterator[tuple[str, str]]:
    """A colour and a kind of line for each method in turn."""
    return ((colour, line) for line in cycle(("-", "--", ":")) for colour in COLOURS)


def wrapped(name: str) -> str:
    """A method's name, with its settings, as a title or in a legend."""
    return textwrap.fill(name, 36, break_on_hyphens=False)


def picture(figure: Figure, caption: str) -> Picture:
    svg = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(svg, format="svg", dpi=_DOTS_PER_INCH, metadata={"Date": None})
    return Picture(svg.getvalue(), round(figure.get_figwidth() * _CSS_PIXELS_PER_INCH), caption)


def write_page(path: str | os.PathLike[str], title: str, sections: Sequence[Section]) -> None:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("stillroom.evaluate.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["base64"] = lambda data: base64.b64encode(data).decode()
    html = environment.get_template("page.html").render(title=title, sections=sections)
    with write_atomically(path) as file:
        file.write(html.encode(errors="replace"))
