"""The fields of the task records in the transaction log, with their JSON types."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from compatibility.lists import Entry

JSON_TYPES = {
    bool: "boolean",
    dict: "object",
    float: "number",
    int: "integer",
    list: "array",
    str: "string",
    type(None): "null",
}


def list_record_fields(records: Iterable[dict[str, object]]) -> set[Entry]:
    types: dict[str, set[str]] = defaultdict(set)
    for record in records:
        for path, value in _members("", record):
            types[path.removeprefix(".")].add(JSON_TYPES[type(value)])
    return {Entry(path, " or ".join(sorted(names))) for path, names in types.items()}


def _members(path: str, value: object) -> Iterator[tuple[str, object]]:
    """Yields every value inside `value`, at any depth, with its path."""
    if isinstance(value, dict):
        children = [(f"{path}.{name}", child) for name, child in value.items()]
    elif isinstance(value, list):
        children = [(f"{path}[]", child) for child in value]
    else:
        return
    for child_path, child in children:
        yield child_path, child
        yield from _members(child_path, child)
