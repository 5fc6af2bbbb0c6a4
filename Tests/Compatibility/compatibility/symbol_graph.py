"""The compiler's description of the public declarations in a Swift module that is already built."""

import json
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

Symbol = dict[str, Any]
Relationship = dict[str, Any]


@dataclass
class SymbolGraph:
    """Symbols are keyed by their USR, the compiler's unique identifier of a declaration."""

    symbols: dict[str, Symbol] = field(default_factory=dict)
    relationships: list[Relationship] = field(default_factory=list)

    def add(self, other: "SymbolGraph") -> None:
        self.symbols |= other.symbols
        self.relationships += other.relationships

    def related(self, *kinds: str) -> Iterator[Relationship]:
        return (each for each in self.relationships if each["kind"] in kinds)


class Extractor:
    """Runs swift-symbolgraph-extract on the modules of one build."""

    def __init__(self, modules: Path, sources: Path, scratch: Path) -> None:
        """`modules` holds the .swiftmodule files. `sources` holds the module maps of the C libraries they import."""
        self.module_names = sorted(file.stem for file in modules.glob("*.swiftmodule"))
        self._scratch = scratch
        target = json.loads(subprocess.check_output(["swiftc", "-print-target-info"]))["target"]["triple"]
        self._options = ["-target", target, "-module-cache-path", str(scratch / "cache"), "-I", str(modules)]
        for module_map in sources.rglob("module.modulemap"):
            self._options += ["-I", str(module_map.parent)]

    def graph(self, module: str) -> SymbolGraph:
        """Returns what importing `module` declares, including the modules of this build that it re-exports."""
        output = Path(tempfile.mkdtemp(dir=self._scratch))
        command = ["swift-symbolgraph-extract", "-module-name", module, "-output-dir", str(output), *self._options]
        command += ["-minimum-access-level", "public", "-skip-synthesized-members"]
        command += [f"-experimental-allowed-reexported-modules={','.join(self.module_names)}"]
        subprocess.run(command, check=True)
        graph = SymbolGraph()
        # Extensions of another module's types are in files of their own.
        for file in sorted(output.glob("*.symbols.json")):
            document = json.loads(file.read_text())
            symbols = {symbol["identifier"]["precise"]: symbol for symbol in document["symbols"]}
            graph.add(SymbolGraph(symbols, document["relationships"]))
        return graph
