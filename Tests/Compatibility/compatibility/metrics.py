"""The metrics on /metrics, with their types and label names."""

import re

from compatibility.lists import Entry

HISTOGRAM_SUFFIXES = "(?:_bucket|_sum|_count)?"


def list_metrics(page: str) -> set[Entry]:
    entries = set()
    for name, kind in re.findall(r"^# TYPE (\w+) (\w+)$", page, re.MULTILINE):
        suffixes = HISTOGRAM_SUFFIXES if kind == "histogram" else ""
        samples = re.findall(rf"^{name}{suffixes}(?:\{{(.*)\}})? ", page, re.MULTILINE)
        labels = {label for sample in samples for label in re.findall(r'(\w+)="(?:\\.|[^"\\])*"', sample)}
        description = f"{{{', '.join(sorted(labels))}}}" if samples else "without a sample"
        entries.add(Entry(name, f"{kind} {description}"))
    return entries
