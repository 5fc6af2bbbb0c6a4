"""The parts of docs/ that tests hold against the product."""

import re

from harness.processes import REPOSITORY


def section(page, heading):
    """The text between that heading and the next."""
    text = (REPOSITORY / "docs" / page).read_text()
    return re.search(rf"^##+ {re.escape(heading)}\n(.*?)(?=^##+ |\Z)", text, re.MULTILINE | re.DOTALL)[1]


def table(page, heading):
    """The cells of each row below the header."""
    lines = [line for line in section(page, heading).splitlines() if line.startswith("|")]
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines[2:]]


def terms(page, heading):
    """What the first column of a table has in backquotes."""
    return [term for row in table(page, heading) for term in re.findall(r"`([^`]+)`", row[0])]
