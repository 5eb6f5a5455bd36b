"""Two charts, each the text of a stand-alone .svg file. A title may have a second line."""

import math
from collections.abc import Mapping, Sequence
from xml.etree.ElementTree import Element, SubElement, tostring

from agent.present.report.scale import Scale

Point = tuple[float, float]
WIDTH, MARGIN = 760, 24
LETTER = 6.8
"""A generous width for one letter, since an SVG file cannot measure its own text."""
INK, MUTED, GRID = "#1c2430", "#5b6675", "#e6e9ee"
COLOURS = ("#1f63b5", "#d1560f", "#14866d", "#8a55b5", "#7b8594")


def intervals(
    title: str,
    x_label: str,
    rows: Sequence[tuple[str, float, float, float]],
    marks: Mapping[str, float] = {},
) -> str:
    """A dot and an interval for each (label, value, low, high), and a dashed line at each mark."""
    top = _title_height(title) + 16 * len(marks)
    bottom = top + 30 * len(rows) + 8
    left = MARGIN + 12 + LETTER * max((len(label) for label, *_ in rows), default=0)
    x = Scale([*(v for _, *values in rows for v in values), *marks.values()], left, WIDTH - 88)
    svg = _canvas(title, bottom + 60)
    _x_axis(svg, x, x_label, top, bottom)
    for n, (label, value) in enumerate(marks.items()):
        _add(svg, "path", d=f"M{x(value)} {top - 16 * n}V{bottom}", stroke=MUTED, stroke_dasharray="4 3")
        _text(svg, label, x(value), top - 16 * n - 5, "middle", MUTED)
    digits = max(0, 2 - math.floor(math.log10(x.step * 5)))
    for n, (label, value, low, high) in enumerate(rows):
        y = top + 30 * n + 19
        _text(svg, label, MARGIN, y + 4)
        _add(svg, "path", d=f"M{x(low)} {y}H{x(high)}", stroke=COLOURS[0], stroke_width=2)
        _marker(svg, 0, x(value), y)
        _text(svg, f"{value:.{digits}f}", WIDTH - MARGIN, y + 4, "end", MUTED)
    return tostring(svg, encoding="unicode")


def scatter(
    title: str,
    x_label: str,
    y_label: str,
    series: Mapping[str, Sequence[Point]],
    callouts: Mapping[str, Point] = {},
) -> str:
    """Each series has a colour and a shape. A callout rings a point and names it."""
    top = _title_height(title) + 26
    bottom = top + 340
    points = [*(point for each in series.values() for point in each), *callouts.values()]
    x = Scale((a for a, _ in points), 84, WIDTH - MARGIN, ticks=9)
    y = Scale((b for _, b in points), bottom, top, ticks=8)
    svg = _canvas(title, bottom + 60)
    for at, label in y.ticks:
        _add(svg, "path", d=f"M{x.start} {at}H{x.end}", stroke=GRID)
        _text(svg, label, x.start - 8, at + 4, "end", MUTED)
    _text(svg, y_label, -(top + bottom) / 2, MARGIN + 4, "middle").set("transform", "rotate(-90)")
    _x_axis(svg, x, x_label, top, bottom)
    legend = MARGIN + 5.0
    for n, (label, each) in enumerate(series.items()):
        _marker(svg, n, legend, top - 22)
        _text(svg, label, legend + 11, top - 18)
        legend += LETTER * len(label) + 26
        for a, b in each:
            _marker(svg, n, x(a), y(b))
    taken = [(x(a), y(b)) for a, b in points]
    for label, (a, b) in callouts.items():
        taken += _callout(svg, label, (x(a), y(b)), taken, x, y)
    return tostring(svg, encoding="unicode")


def _callout(svg: Element, label: str, point: Point, taken: list[Point], x: Scale, y: Scale) -> list[Point]:
    """Puts the label in the clearest place near its point, and returns the ground that it covers."""
    (a, b), lines = point, label.split("\n")
    width = LETTER * max(map(len, lines))

    def ground(offset: Point) -> list[Point]:
        dx, dy = offset
        across = [a + dx + math.copysign(width * n / 12, dx) for n in range(13)]
        return [(u, b + dy + 16 * row) for u in across for row in range(len(lines))]

    def merit(offset: Point) -> tuple[bool, float]:
        spots = ground(offset)
        inside = all(x.start < u < x.end and y.end + 6 < v < y.start - 8 for u, v in spots)
        return inside, min(26, *(math.dist(spot, other) for spot in spots for other in taken))

    offsets = [(side * dx, dy) for dx in (36, 64, 96) for dy in (0, -30, 30, -60, 60) for side in (1, -1)]
    dx, dy = max(offsets, key=merit)
    rim, side = 10 / math.hypot(dx, dy), math.copysign(5, dx)
    _add(svg, "circle", cx=a, cy=b, r=10, fill="none", stroke=INK, stroke_width=1.5)
    _add(svg, "path", d=f"M{a + dx * rim:.1f} {b + dy * rim:.1f}L{a + dx:.1f} {b + dy:.1f}", stroke=INK)
    for row, line in enumerate(lines):
        text = _text(svg, line, a + dx + side, b + dy + 4 + 16 * row, "start" if dx > 0 else "end")
        text.set("font-weight", "400" if row else "600")
    return ground((dx, dy))


def _title_height(title: str) -> int:
    return 54 + 21 * title.count("\n")


def _canvas(title: str, height: int) -> Element:
    svg = Element("svg", xmlns="http://www.w3.org/2000/svg", viewBox=f"0 0 {WIDTH} {height}", role="img")
    svg.attrib |= {"width": str(WIDTH), "font-family": "Helvetica, Arial, sans-serif", "font-size": "13"}
    _add(svg, "title").text = title
    _add(svg, "rect", width=WIDTH, height=height, fill="white")
    first, *others = title.split("\n")
    _text(svg, first, MARGIN, 34).attrib |= {"font-size": "17", "font-weight": "600"}
    for n, line in enumerate(others, 1):
        _text(svg, line, MARGIN, 34 + 21 * n, fill=MUTED)
    return svg


def _x_axis(svg: Element, x: Scale, label: str, top: float, bottom: float) -> None:
    for at, tick in x.ticks:
        _add(svg, "path", d=f"M{at} {top}V{bottom}", stroke=GRID)
        _text(svg, tick, at, bottom + 18, "middle", MUTED)
    _add(svg, "path", d=f"M{x.start} {bottom}H{x.end}", stroke=MUTED)
    _text(svg, label, (x.start + x.end) / 2, bottom + 42, "middle")


def _marker(svg: Element, series: int, x: float, y: float) -> None:
    """A circle, a diamond or a square, so that colour is not all that tells series apart."""
    shapes = ("m-5 0a5 5 0 1 0 10 0a5 5 0 1 0-10 0z", "m0-6.5l6.5 6.5-6.5 6.5-6.5-6.5z", "m-4.5-4.5h9v9h-9z")
    outline = f"M{x} {y}{shapes[series % len(shapes)]}"
    _add(svg, "path", d=outline, fill=COLOURS[series % len(COLOURS)], stroke="white")


def _text(svg: Element, text: str, x: float, y: float, anchor: str = "start", fill: str = INK) -> Element:
    element = _add(svg, "text", x=round(x, 1), y=round(y, 1), text_anchor=anchor, fill=fill)
    element.text = text
    return element


def _add(svg: Element, tag: str, **attributes: str | float) -> Element:
    return SubElement(svg, tag, {name.replace("_", "-"): str(value) for name, value in attributes.items()})
