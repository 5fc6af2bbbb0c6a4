"""The format of the lists in the folder `released`, and the comparison that all of them share."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

FOLDER = Path(__file__).resolve().parents[1] / "released"
SEPARATOR = " | "


@dataclass(frozen=True)
class Entry:
    """One line of a list. Its signature must stay as it is. It may gain capabilities, but must not lose one."""

    name: str
    signature: str
    capabilities: frozenset[str] = frozenset()

    @classmethod
    def parse(cls, line: str) -> "Entry":
        name, signature, *capabilities = line.split(SEPARATOR)
        return cls(name, signature, frozenset(capabilities))

    def __str__(self) -> str:
        return SEPARATOR.join([self.name, self.signature, *sorted(self.capabilities)])

    def satisfies(self, released: "Entry") -> bool:
        is_same = self.name == released.name and self.signature == released.signature
        return is_same and self.capabilities >= released.capabilities


def read_list(name: str) -> set[Entry]:
    lines = (FOLDER / f"{name}.txt").read_text().splitlines()
    if not lines:
        raise ValueError(f"the list {name} is empty")
    return {Entry.parse(line) for line in lines}


def write_list(name: str, entries: Iterable[Entry]) -> None:
    lines = [f"{entry}\n" for entry in _sorted(entries)]
    (FOLDER / f"{name}.txt").write_text("".join(lines))


def removals_and_changes(released: set[Entry], current: set[Entry]) -> list[str]:
    """Returns one message for each released entry that the current build doesn't satisfy."""
    messages = []
    for entry in _sorted(released):
        candidates = [other for other in current if other.name == entry.name]
        if not candidates:
            messages.append(f"removed: {entry}")
        elif not any(candidate.satisfies(entry) for candidate in candidates):
            found = "; ".join(str(candidate) for candidate in _sorted(candidates))
            messages.append(f"changed: {entry} -> {found}")
    return messages


def _sorted(entries: Iterable[Entry]) -> list[Entry]:
    return sorted(entries, key=str)
