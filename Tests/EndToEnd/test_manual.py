"""Tables in docs/ that must be complete."""

import re

import pytest

from harness import manual
from harness.openapi import OPERATIONS
from harness.sources import source_path


def cases_of(source):
    """Returns the raw values of the one enum of strings in a Swift file."""
    cases = re.findall(r'^ +case (\w+)(?: = "(\w+)")?$', source_path(source).read_text(), re.MULTILINE)
    return sorted(value or name for name, value in cases)


@pytest.mark.parametrize(
    ("heading", "source"),
    [("Outcomes", "Outcome.swift"), ("Failed handshakes", "HandshakeFailure.swift")],
)
def test_troubleshooting_has_one_row_with_cause_and_remedy_for_each_case(heading, source):
    rows = manual.table("troubleshooting.md", heading)

    assert sorted(name.strip("`") for name, cause, remedy in rows if cause and remedy) == cases_of(source)


def test_records_lists_every_outcome():
    assert sorted(manual.terms("records.md", "Outcomes")) == cases_of("Outcome.swift")


def test_the_admin_api_page_lists_every_operation():
    assert sorted(manual.terms("admin-api.md", "Routes")) == sorted(OPERATIONS)
