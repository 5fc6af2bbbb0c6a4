"""The keys that the configuration loader accepts, found by giving `sallyport check` one changed file after another."""

import itertools
import json
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from compatibility.lists import Entry

# It resembles no real key, so the loader's error lists all keys of the section.
UNKNOWN_KEY = "zzzzzzzzzzzzzzzzzzzzzzzz"
KNOWN_KEYS = re.compile(rf'unknown key "{UNKNOWN_KEY}".*; use (?:one of )?(.*)')
# A key's type is the first of these whose sample it accepts. Addresses, files and keywords have no sample.
SAMPLE_VALUES = {
    "accepts text": "word",
    "accepts duration": "10s",
    "accepts size": "1MiB",
    "accepts number": "100",
    "accepts Boolean": "true",
}

KeyPath = tuple[str, ...]


def list_configuration_keys(binary: Path, valid_file: Path, released: set[Entry] | None = None) -> set[Entry]:
    """`valid_file` is JSON, and must have each section that has both required keys and subsections.

    With `released`, each key is tried only with the type listed there, which saves most runs of the loader.
    """
    loader = _Loader(binary, valid_file)
    released_types = {entry.name: entry.capabilities for entry in released or ()}
    paths = list(loader.keys_below(()))
    sections = {path[:-1] for path in paths}
    entries = set()
    for path in paths:
        name = ".".join(path)
        types = SAMPLE_VALUES.keys() if released is None else released_types.get(name, frozenset())
        accepted = (each for each in types if path not in sections and loader.accepts(path, SAMPLE_VALUES[each]))
        entries.add(Entry(name, "key", frozenset(itertools.islice(accepted, 1))))
    return entries


class _Loader:
    def __init__(self, binary: Path, valid_file: Path) -> None:
        self._binary = binary
        self._valid = json.loads(valid_file.read_text())
        self._file = valid_file.with_name("changed.yaml")

    def keys_below(self, section: KeyPath) -> Iterator[KeyPath]:
        known = KNOWN_KEYS.search(self._check((*section, UNKNOWN_KEY), "1").stderr)
        for key in known[1].split(", ") if known else []:
            yield (*section, key)
            yield from self.keys_below((*section, key))

    def accepts(self, path: KeyPath, value: str) -> bool:
        return self._check(path, value).returncode == 0

    def _check(self, path: KeyPath, value: str) -> subprocess.CompletedProcess[str]:
        self._file.write_text(json.dumps(_with_value(self._valid, path, value)))
        return subprocess.run([self._binary, "check", "--config", self._file], capture_output=True, text=True)


def _with_value(node: Any, path: KeyPath, value: str) -> Any:
    """Returns a copy of `node` with the value at `path`. In a list, the last item is changed."""
    if not path:
        return value
    if isinstance(node, list):
        return [*node[:-1], _with_value(node[-1], path, value)]
    section = node if isinstance(node, dict) else {}
    return section | {path[0]: _with_value(section.get(path[0]), path[1:], value)}
