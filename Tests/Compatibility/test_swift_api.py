"""The comparison of Swift APIs, on small modules that the compiler builds for each case."""

import subprocess

import pytest

from compatibility.swift_api import incompatibilities, list_api
from compatibility.symbol_graph import Extractor

pytestmark = [
    pytest.mark.cpu_heavy,
    pytest.mark.timeout(300),
    pytest.mark.unsanitized(reason="it runs no part of the product"),
]

TYPES = """
public enum State: Sendable { case active, blocked }
public struct Settings: Equatable {
  public struct Server: Equatable { public let port: Int }
  public var servers: [Server] = []
  public var retries = 0
  public let name = ""
  public func removed() {}
  public func renamed() {}
  public func relabelled(to host: String) {}
  public func retyped(port: Int) {}
  public func becomesAsync() {}
  public func becomesThrowing() {}
  public func losesDefault(_ hosts: [String] = ["a,", ")"], port: Int = 443) {}
  public func gainsDefault(port: Int) {}
  public subscript(index: Int) -> Int { 0 }
}
public protocol Store { func read() }
"""
USES = """
public final class Session { public func state(of server: Settings.Server) -> State { .active } }
extension Settings { public var isEmpty: Bool { true } }
"""

# Each is the old text, the new text, and the start of the report.
BREAKING_CHANGES = [
    ("public func removed() {}", "", "removed: Settings.removed()"),
    ("func renamed()", "func hasNewName()", "removed: Settings.renamed()"),
    ("relabelled(to host", "relabelled(at host", "removed: Settings.relabelled(to:)"),
    ("retyped(port: Int)", "retyped(port: UInt16)", "changed: Settings.retyped(port:)"),
    ("becomesAsync()", "becomesAsync() async", "changed: Settings.becomesAsync()"),
    ("becomesThrowing()", "becomesThrowing() throws", "changed: Settings.becomesThrowing()"),
    ("port: Int = 443", "port: Int", "changed: Settings.losesDefault(_:port:)"),
    ("public var retries", "public private(set) var retries", "changed: Settings.retries"),
    ("Settings: Equatable", "Settings", "changed: Settings"),
    ("public let port: Int", "public let port: Int?", "changed: Settings.Server.port"),
    ("case active, blocked", "case active, blocked, wiped", "new enum case: State.wiped"),
    ("func read() }", "func read(); func write() }", "new protocol requirement: Store.write()"),
]
COMPATIBLE_CHANGES = [
    ("State: Sendable", "State: Sendable, CaseIterable"),
    ('public let name = ""', 'public var name: String { get { "" } set {} }'),
    ("relabelled(to host", "relabelled(to name"),
    ("subscript(index:", "subscript(position:"),
    ("gainsDefault(port: Int)", "gainsDefault(port: Int = 80)"),
    ("public func removed() {}", "public func removed() {}; public enum Added { case one }"),
    ("func read() }", "func read(); func write() }\nextension Store { public func write() {} }"),
]
ALIASES = """
public import Core
public typealias State = DeviceState
public typealias Settings = Core.Settings
public typealias Store = Core.Store
"""
# Each is the source of a module Core that now defines the types, and what the module Client then begins with.
MOVES = {
    "re-exported": (lambda types: types, "@_exported public import Core\n"),
    "aliased": (lambda types: types.replace("enum State", "enum DeviceState"), ALIASES),
}


@pytest.fixture(scope="module")
def api_of(tmp_path_factory):
    """Compiles modules from their sources, in order, and returns the API of the one named Client."""
    scratch = tmp_path_factory.mktemp("swift")

    def api_of(released=(), **sources):
        folder = tmp_path_factory.mktemp("modules")
        for name, source in sources.items():
            (folder / f"{name}.swift").write_text(source)
            command = ["swiftc", "-emit-module", "-module-name", name, "-module-cache-path", scratch / "cache"]
            subprocess.run([*command, "-I", folder, f"{name}.swift"], cwd=folder, check=True)
        return list_api(Extractor(folder, folder, scratch), "Client", released)

    return api_of


@pytest.fixture(scope="module")
def released(api_of):
    return api_of(Client=TYPES + USES)


def changed(source, changes):
    for old, new, *_ in changes:
        assert source.count(old) == 1, old
        source = source.replace(old, new)
    return source


def assert_each_break_is_reported(released, current):
    reports = [problem.partition(" | ")[0] for problem in incompatibilities(released, current)]
    assert sorted(reports) == sorted(report for _, _, report in BREAKING_CHANGES)


def test_each_breaking_change_is_reported(api_of, released):
    assert_each_break_is_reported(released, api_of(released, Client=changed(TYPES, BREAKING_CHANGES) + USES))


def test_compatible_changes_pass(api_of, released):
    current = api_of(released, Client=changed(TYPES, COMPATIBLE_CHANGES) + USES)

    assert current != released
    assert incompatibilities(released, current) == []


@pytest.mark.parametrize("move", MOVES)
def test_types_may_move_to_another_module(api_of, released, move):
    core, preamble = MOVES[move]

    assert api_of(released, Core=core(TYPES), Client=preamble + USES) == released


@pytest.mark.parametrize("move", MOVES)
def test_a_breaking_change_in_a_moved_type_is_reported(api_of, released, move):
    core, preamble = MOVES[move]

    current = api_of(released, Core=core(changed(TYPES, BREAKING_CHANGES)), Client=preamble + USES)

    assert_each_break_is_reported(released, current)


def test_a_moved_type_that_is_neither_re_exported_nor_aliased_is_reported(api_of, released):
    current = api_of(released, Core=TYPES, Client="public import Core\n" + USES)

    assert "removed: State.active | case active" in incompatibilities(released, current)
