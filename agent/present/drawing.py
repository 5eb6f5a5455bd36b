"""Matplotlib, set up so that a figure is one SVG element in which text stays text."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import matplotlib.style
from matplotlib.figure import Figure

from agent.record.text import one_line

BLUE, RED, GREY = "#3579cf", "#d0453a", "#8691a0"
STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "assay",  # or the ids are random, and no two files are alike
    "text.parse_math": False,
    "font.size": 12,
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
    "axes.edgecolor": GREY,
    "axes.axisbelow": True,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "grid.color": GREY,
    "grid.alpha": 0.25,
    "xtick.major.size": 0,
    "ytick.major.size": 0,
    "legend.frameon": False,
}
POINTS_IN_AN_INCH = 72


@contextmanager
def figure(width: float, height: float) -> Iterator[Figure]:
    """Yield a figure of this size in points. Call `svg` inside the `with`, where no matplotlibrc applies."""
    with matplotlib.style.context(["default", STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently")  # the reader's fonts draw the text
        yield Figure(figsize=(width / POINTS_IN_AN_INCH, height / POINTS_IN_AN_INCH))


def svg(drawn: Figure, transparent: bool = False) -> str:
    file = io.StringIO()
    no_metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
    drawn.savefig(file, format="svg", metadata=no_metadata, transparent=transparent)
    text = file.getvalue()
    return text[text.index("<svg") :]


def printable(text: str) -> str:
    """Return the text without control characters, which XML does not allow."""
    return "\n".join(one_line(line, len(line)) for line in text.splitlines())
