"""The commands, operands and flags that the binary's argument parser accepts."""

import re
import subprocess
from pathlib import Path

from compatibility.lists import Entry, removals_and_changes

# Every probe ends with this flag, so that the parser stops and no command runs.
UNKNOWN_FLAG = "--not-a-flag"
OPTIONAL = "optional"


def list_commands(binary: Path) -> set[Entry]:
    """The help gives the names, and the parser says how it treats each flag."""
    listing = _output(binary, "--help").partition("Commands:\n")[2].partition("\n\n")[0]
    entries = set()
    for line in listing.splitlines():
        entries |= _command_entries(binary, line.strip().split("  ")[0])
    for flag in ("--help", "--version"):
        if subprocess.run([binary, flag], capture_output=True).returncode == 0:
            entries.add(Entry(flag, "global flag"))
    return entries


def incompatibilities(released: set[Entry], current: set[Entry]) -> list[str]:
    """Besides removals and changes, reports a required flag or operand that is new in a released command."""
    messages = removals_and_changes(released, current)
    released_names = {entry.name for entry in released}
    for entry in sorted(current, key=str):
        is_new_argument = entry.name not in released_names and entry.signature != "command"
        if is_new_argument and entry.name.rpartition(" ")[0] in released_names and OPTIONAL not in entry.capabilities:
            messages.append(f"new required argument: {entry}")
    return messages


def _command_entries(binary: Path, command: str) -> set[Entry]:
    help_text = _output(binary, *command.split(), "--help")
    usage = help_text.partition(f"Usage: sallyport {command}")[2].partition("\n")[0]
    entries = {Entry(command, "command")}
    operands = re.split(r" \[?--", usage)[0].split()
    for position, operand in enumerate(operands, 1):
        capabilities = _capabilities(is_optional=operand.startswith("["), is_repeatable="..." in operand)
        entries.add(Entry(f"{command} ${position}", "operand", capabilities))
    for bracket, flag in re.findall(r"(\[?)(--[\w-]+)", usage):
        error = _output(binary, *command.split(), f"{flag}=1", f"{flag}=1", UNKNOWN_FLAG)
        is_repeatable = f'unknown option "{UNKNOWN_FLAG}"' in error
        capabilities = _capabilities(is_optional=bool(bracket), is_repeatable=is_repeatable)
        if f"{flag} takes no value" in error:
            entries.add(Entry(f"{command} {flag}", "flag without a value", capabilities))
        elif is_repeatable or f"{flag} is given twice" in error:
            entries.add(Entry(f"{command} {flag}", "flag with a value", capabilities))
    return entries


def _capabilities(*, is_optional: bool, is_repeatable: bool) -> frozenset[str]:
    return frozenset(name for name, applies in {OPTIONAL: is_optional, "repeatable": is_repeatable}.items() if applies)


def _output(binary: Path, *arguments: str) -> str:
    result = subprocess.run([binary, *arguments], stdin=subprocess.DEVNULL, capture_output=True, text=True)
    return result.stdout + result.stderr
