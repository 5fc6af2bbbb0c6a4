"""Access to the parts of docs/ that tests compare with the product."""

import re

from harness.processes import REPOSITORY


def section(page, heading):
    """Returns the text between that heading and the next."""
    text = (REPOSITORY / "docs" / page).read_text()
    return re.search(rf"^##+ {re.escape(heading)}\n(.*?)(?=^##+ |\Z)", text, re.MULTILINE | re.DOTALL)[1]


def table(page, heading):
    """Returns the cells of each row of a section's table, without the header."""
    lines = [line for line in section(page, heading).splitlines() if line.startswith("|")]
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines[2:]]


def terms(page, heading):
    """Returns the code spans in the first column of a section's table."""
    return [term for row in table(page, heading) for term in re.findall(r"`([^`]+)`", row[0])]
