"""Rows as an SVG: a panel for each, with a bar for each contender and a dashed line at the target."""

from collections.abc import Iterator
from html import escape

from report.table import number, ratio, target, verdict
from results import Row

COLUMNS = 2
PANEL_WIDTH = 480
LABEL_WIDTH = 125
BAR_WIDTH = 260
LINE = 20
MARGIN = 24

STYLE = """
text { font: 12px sans-serif; fill: #222 }
.title { font-weight: bold; font-size: 14px }
.quiet { fill: #666 }
.end { text-anchor: end }
.met { fill: #1a7f37 }
.missed { fill: #c62828; font-weight: bold }
.subject { fill: #2563b0 }
.other { fill: #b8bec6 }
line { stroke: #222; stroke-dasharray: 3 2 }
"""


def chart(rows: list[Row], caption: str) -> str:
    parts = [_text(MARGIN, MARGIN + 6, "Sallyport benchmarks", "title"), _text(MARGIN, MARGIN + 26, caption, "quiet")]
    top = MARGIN + 3 * LINE
    for start in range(0, len(rows), COLUMNS):
        band = rows[start : start + COLUMNS]
        for column, row in enumerate(band):
            parts += [f'<g transform="translate({MARGIN + column * PANEL_WIDTH} {top})">', *_panel(row), "</g>"]
        top += (max(len(row.samples) for row in band) + 2) * LINE
    width = COLUMNS * PANEL_WIDTH + MARGIN
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{top}" viewBox="0 0 {width} {top}">'
    backdrop = f'<style>{STYLE}</style><rect width="100%" height="100%" fill="white"/>'
    return "\n".join([opening, backdrop, *parts, "</svg>\n"])


def _panel(row: Row) -> Iterator[str]:
    yield _text(0, 0, row.name, "title")
    yield _text(LABEL_WIDTH, 0, row.unit, "quiet")
    if row.met is not None:
        summary = f"{ratio(row)} {verdict(row)} ({target(row).replace('<=', '≤')})"
        yield _text(PANEL_WIDTH - 2 * MARGIN, 0, summary, f"end {verdict(row).lower()}")
    medians = row.medians
    scale = BAR_WIDTH / (max(0, row.bound or 0, *medians.values()) or 1)
    for index, name in enumerate(sorted(medians, key=lambda name: (name != row.subject, medians[name]))):
        top = index * LINE + 10
        width = max(0, medians[name]) * scale
        kind = "subject" if name == row.subject else "other"
        yield _text(LABEL_WIDTH - 8, top + 11, name, "end")
        yield f'<rect x="{LABEL_WIDTH}" y="{top}" width="{width:.1f}" height="14" class="{kind}"/>'
        yield _text(PANEL_WIDTH - 2 * MARGIN, top + 11, number(medians[name]), "end")
    if row.bound is not None:
        x = LABEL_WIDTH + max(0, row.bound) * scale
        yield f'<line x1="{x:.1f}" x2="{x:.1f}" y1="6" y2="{len(medians) * LINE + 8}"/>'


def _text(x: int, y: int, content: str, classes: str) -> str:
    return f'<text x="{x}" y="{y}" class="{classes}">{escape(content)}</text>'
