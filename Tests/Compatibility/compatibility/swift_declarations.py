"""Reduces a Swift declaration to the parts that calling code depends on."""

import re
from collections.abc import Mapping

from compatibility.symbol_graph import Symbol

# Calling code compiles with or without these.
IRRELEVANT_MODIFIERS = re.compile(r"(?:@inlinable|@frozen|\bfinal|\boverride|\bconvenience|\bindirect) ")
ACCESSORS = re.compile(r" \{ (.*) \}$")
DISCARDABLE = "@discardableResult "
# Marks where each parameter begins. It can't occur in Swift source.
PARAMETER_MARK = "\0"


def signature_and_capabilities(symbol: Symbol, type_names: Mapping[str, str]) -> tuple[str, set[str]]:
    """Capabilities are what may be added but not removed, such as a setter or a default argument."""
    text = IRRELEVANT_MODIFIERS.sub("", _text(symbol, type_names))
    capabilities = set()
    if DISCARDABLE in text:
        text = text.replace(DISCARDABLE, "")
        capabilities.add("discardable result")
    if symbol["accessLevel"] == "open":
        capabilities.add("open")
    if symbol["kind"]["identifier"].endswith(("property", "subscript", ".var")):
        text, is_settable = _without_accessors(text)
        if is_settable:
            capabilities.add("settable")
    text, defaults = _without_defaults(text)
    return text + _extension_constraints(symbol, type_names), capabilities | defaults


def _text(symbol: Symbol, type_names: Mapping[str, str]) -> str:
    """Returns the declaration without internal parameter names, and with each type under its public name."""
    text = ""
    for fragment in symbol["declarationFragments"]:
        spelling = fragment["spelling"]
        if fragment["kind"] == "externalParam":
            text += PARAMETER_MARK + spelling
        elif fragment["kind"] == "internalParam":
            # A parameter of a subscript or an operator may have no label before its name.
            text = text + PARAMETER_MARK + "_" if text.endswith(("(", ", ")) else text.removesuffix(" ")
        elif fragment.get("preciseIdentifier") in type_names:
            text = re.sub(r"(?:\w+\.)+$", "", text) + type_names[fragment["preciseIdentifier"]]
        else:
            text += spelling
    return " ".join(text.split())


def _without_accessors(text: str) -> tuple[str, bool]:
    """Writes stored and computed properties alike, and says whether there is a setter."""
    accessors = ACCESSORS.search(text)
    if not accessors:
        return re.sub(r"\blet ", "var ", text), re.search(r"\bvar ", text) is not None
    effects = re.findall(r" async| throws(?:\(.*?\))?", accessors[1])
    return text[: accessors.start()] + "".join(effects), "set" in accessors[1].split()


def _without_defaults(text: str) -> tuple[str, set[str]]:
    start, *parameters = text.split(PARAMETER_MARK)
    defaults = set()
    for position, parameter in enumerate(parameters, 1):
        declaration, separator, rest = parameter.partition(" = ")
        start += declaration
        if separator:
            end = _end_of_expression(rest)
            label = declaration.partition(":")[0]
            defaults.add(f"default {position if label == '_' else label} = {rest[:end]}")
            start += rest[end:]
    return start, defaults


def _end_of_expression(text: str) -> int:
    """Returns the index of the comma or parenthesis that ends a default argument."""
    depth = 0
    for token in re.finditer(r'"(?:\\.|[^"\\])*"|[][(){},]', text):
        if depth == 0 and token[0] in (",", ")"):
            return token.start()
        if token[0] in ("(", "[", "{"):
            depth += 1
        elif token[0] in (")", "]", "}"):
            depth -= 1
    raise ValueError(f"cannot find the end of the default argument in {text!r}")


def _extension_constraints(symbol: Symbol, type_names: Mapping[str, str]) -> str:
    constraints = []
    for each in symbol.get("swiftExtension", {}).get("constraints", []):
        relation = " == " if each["kind"] == "sameType" else ": "
        constraints.append(each["lhs"] + relation + type_names.get(each.get("rhsPrecise"), each["rhs"]))
    return f" in extension where {', '.join(sorted(constraints))}" if constraints else ""
