"""Checks that every public declaration has a doc comment, and that one which throws says what.

It reads the source line by line, which works because `swift format` starts each declaration on a line of its own.
The formatter's own rule passes over enum cases and over what a function throws.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

MODIFIERS = r"(?:(?:@\w+(?:\([^)]*\))?|nonisolated|override|final|indirect|static)\s+)*"
PUBLIC_DECLARATION = re.compile(MODIFIERS + r"public (?!import )")
PUBLIC_ENUM = re.compile(MODIFIERS + r"public (?:indirect )?enum ")
PUBLIC_PROTOCOL = re.compile(MODIFIERS + r"public protocol ")
REQUIREMENT = re.compile(MODIFIERS + r"(?:mutating )?(?:var|func|init|subscript|associatedtype)\b")
PARENTHESES = re.compile(r"\([^()]*\)")


def indentation(line: str) -> int:
    return len(line) - len(line.lstrip())


def without_parentheses(text: str) -> str:
    while PARENTHESES.search(text):
        text = PARENTHESES.sub(" ", text)
    return text


def parent(lines: list[str], index: int) -> str:
    """The first line of the declaration that holds the one at `index`."""
    depth = indentation(lines[index])
    outer = (line.strip() for line in reversed(lines[:index]) if line.strip() and indentation(line) < depth)
    return next((line for line in outer if line != "{"), "")


def is_public(lines: list[str], index: int) -> bool:
    text = lines[index].strip()
    if text.startswith(("case ", "indirect case ")):
        return PUBLIC_ENUM.match(parent(lines, index)) is not None
    if REQUIREMENT.match(text):
        return PUBLIC_PROTOCOL.match(parent(lines, index)) is not None
    return PUBLIC_DECLARATION.match(text) is not None


def doc_comment(lines: list[str], index: int) -> str:
    comment: list[str] = []
    for line in reversed(lines[:index]):
        text = line.strip()
        if text.startswith("///"):
            comment.insert(0, text.removeprefix("///").strip())
        elif comment or not re.fullmatch(MODIFIERS, text + " "):
            break
    return "\n".join(comment)


def throws(lines: list[str], index: int) -> bool:
    """Whether the declaration itself throws. A closure that it takes or holds doesn't count."""
    header = lines[index]
    for line in lines[index + 1 :]:
        if "{" in header or not (indentation(line) > indentation(lines[index]) or line.strip().startswith(")")):
            break
        header += line
    if re.search(r"\b(?:var|subscript)\b", header.partition("(")[0]):
        return re.search(r"\bget (?:async )?throws\b", "".join(lines[index : index + 2])) is not None
    return re.search(r"\b(?:func|init)\b[^{]*\b(?:re)?throws\b", without_parentheses(header)) is not None


def problems(path: Path) -> Iterator[str]:
    lines = path.read_text().splitlines()
    for index, line in enumerate(lines):
        if not is_public(lines, index):
            continue
        place = f"{path}:{index + 1}"
        comment = doc_comment(lines, index)
        if not comment or comment.startswith("- "):
            yield f"{place}: a public declaration needs a doc comment that says what it is or does"
        elif throws(lines, index) and "- Throws: " not in comment:
            yield f"{place}: the doc comment needs a line '- Throws:'"
        if line.strip().startswith("case ") and "," in without_parentheses(line):
            yield f"{place}: each public case needs a line and a doc comment of its own"


def main(places: list[Path]) -> int:
    paths = [path for place in places for path in ([place] if place.is_file() else sorted(place.rglob("*.swift")))]
    found = [problem for path in paths for problem in problems(path)]
    if not paths:
        found.append("there is no Swift file to check")
    for problem in found:
        print(problem)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main([Path(argument) for argument in sys.argv[1:]]))
