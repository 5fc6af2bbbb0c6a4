"""Rows as text."""

from results import Row

HEADINGS = ("row", "unit", "median", "ratio", "target", "result", "against")


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def ratio(row: Row) -> str:
    return "" if row.ratio is None else f"{row.ratio:#.3g}x"


def target(row: Row) -> str:
    if row.at_most is None:
        return ""
    return f"<= {row.at_most:g}" if row.absolute else f"<= {row.at_most:.2f}x"


def verdict(row: Row) -> str:
    return {True: "met", False: "MISSED", None: ""}[row.met]


def table(rows: list[Row]) -> str:
    lines = [HEADINGS, *map(_cells, rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    text = ["  ".join(map(str.ljust, line, widths)).rstrip() for line in lines]
    notes = [f"{row.name}: {row.note}" for row in rows if row.note]
    return "\n".join([*text, "", *notes]).rstrip()


def _cells(row: Row) -> tuple[str, ...]:
    others = row.medians
    ours = others.pop(row.subject)
    listed = sorted(others, key=lambda name: (name != row.reference, others[name]))
    against = ", ".join(f"{name} {number(others[name])}" for name in listed)
    return row.name, row.unit, number(ours), ratio(row), target(row), verdict(row), against
