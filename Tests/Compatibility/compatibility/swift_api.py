"""The API that a Swift program sees after importing a library product, whichever module defines it."""

import re
from collections.abc import Collection

from compatibility.lists import Entry, removals_and_changes
from compatibility.swift_declarations import signature_and_capabilities
from compatibility.symbol_graph import Extractor, Symbol, SymbolGraph

PRODUCTS = ["SallyportClient", "SallyportSecureStore", "SallyportURLLoading"]
# The compiler lists these for some types only, depending on where their other conformances are declared.
IMPLICIT_PROTOCOLS = {"BitwiseCopyable", "Copyable", "Escapable", "SendableMetatype"}
TYPE_KINDS = {"swift.struct", "swift.enum", "swift.class", "swift.protocol"}
REQUIREMENT = "requirement "
HAS_DEFAULT = "default implementation"


def list_api(extractor: Extractor, module: str, released: Collection[Entry] = ()) -> set[Entry]:
    """A type that has several names, through type aliases, is listed under the one that `released` uses."""
    graph = extractor.graph(module)
    imported = set(graph.symbols)
    aliases = {usr: target for usr, symbol in graph.symbols.items() if (target := _alias_target(symbol))}
    for other in extractor.module_names:
        if other != module and any(_is_defined_in(other, target) for target in aliases.values()):
            graph.add(extractor.graph(other))
    names = _Names(graph, imported, aliases, {entry.name for entry in released})
    return {_entry(usr, graph, names) for usr in graph.symbols if names.is_listed(usr)}


def incompatibilities(released: set[Entry], current: set[Entry]) -> list[str]:
    """Besides removals and changes, reports additions that break a `switch` or a conformance in existing code."""
    messages = removals_and_changes(released, current)
    released_names = {entry.name for entry in released}
    released_declarations = {(entry.name, entry.signature) for entry in released}
    for entry in sorted(current, key=str):
        owner = entry.name.partition("(")[0].rpartition(".")[0]
        if owner not in released_names or (entry.name, entry.signature) in released_declarations:
            continue
        if entry.signature.startswith("case "):
            messages.append(f"new enum case: {entry}")
        elif entry.signature.startswith(REQUIREMENT) and HAS_DEFAULT not in entry.capabilities:
            messages.append(f"new protocol requirement: {entry}")
    return messages


class _Names:
    """The qualified name by which a program refers to each symbol."""

    def __init__(self, graph: SymbolGraph, imported: set[str], aliases: dict[str, str], released: set[str]) -> None:
        self._symbols = graph.symbols
        self._imported = imported
        self._aliases = {alias: target for alias, target in aliases.items() if target in graph.symbols}
        self._parents = {each["source"]: each["target"] for each in graph.related("memberOf", "requirementOf")}
        # For each type that is listed under the name of an alias, that alias.
        self._renamed: dict[str, str] = {}
        for alias, target in self._aliases.items():
            if target not in imported or self.of(alias) in released:
                self._renamed[target] = alias
        self.of_types = {usr: self.of(usr) for usr in graph.symbols if _kind(graph.symbols[usr]) in TYPE_KINDS}
        self.of_types |= {alias: self.of(target) for alias, target in self._aliases.items()}

    def of(self, usr: str) -> str:
        usr = self._renamed.get(usr, usr)
        path: list[str] = self._symbols[usr]["pathComponents"]
        parent = self._parents.get(usr)
        return f"{self.of(parent)}.{path[-1]}" if parent in self._symbols else ".".join(path)

    def is_listed(self, usr: str) -> bool:
        """Whether a program can refer to the symbol. An alias that gives its name to a type is listed as that type."""
        if usr in self._renamed.values():
            return False
        parent = self._parents.get(usr)
        is_member_of_listed_type = parent in self._symbols and self.is_listed(parent)
        return usr in self._imported or usr in self._renamed or is_member_of_listed_type


def _entry(usr: str, graph: SymbolGraph, names: _Names) -> Entry:
    symbol = graph.symbols[usr]
    signature, capabilities = signature_and_capabilities(symbol, names.of_types)
    if _kind(symbol) in TYPE_KINDS:
        # The type's own name may differ from the listed one.
        signature = re.sub(rf" {symbol['pathComponents'][-1]}\b", "", signature, count=1)
    for relationship in graph.related("conformsTo", "inheritsFrom"):
        if relationship["source"] == usr:
            supertype = names.of_types.get(relationship["target"]) or relationship["targetFallback"].partition(".")[2]
            condition = " conditionally" if relationship.get("swiftConstraints") else ""
            if supertype not in IMPLICIT_PROTOCOLS:
                capabilities.add(f"is {supertype}{condition}")
    if any(each["source"] == usr for each in graph.related("requirementOf")):
        signature = REQUIREMENT + signature
        if any(each["target"] == usr for each in graph.related("defaultImplementationOf")):
            capabilities.add(HAS_DEFAULT)
    return Entry(names.of(usr), signature, frozenset(capabilities))


def _kind(symbol: Symbol) -> str:
    return str(symbol["kind"]["identifier"])


def _alias_target(symbol: Symbol) -> str | None:
    """Returns the USR of the type that a type alias names, unless it names a compound type such as an array."""
    fragments = symbol["declarationFragments"]
    text = "".join(fragment["spelling"] for fragment in fragments)
    if not re.fullmatch(r"typealias \w+ = [\w.]+", text):
        return None
    target: str | None = fragments[-1].get("preciseIdentifier")
    return target


def _is_defined_in(module: str, usr: str) -> bool:
    return usr.startswith(f"s:{len(module)}{module}")
