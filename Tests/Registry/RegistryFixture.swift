import SallyportRegistry
import TestSupport

/// The storage for one test's registry: a file, or a PostgreSQL server of its own on a Unix socket.
final class RegistryFixture {
  enum Kind: CaseIterable {
    case sqlite, postgres
  }

  /// The command prefix for PostgreSQL's tools. PostgreSQL refuses to run as root.
  private static let tools = "unshare --map-user=nobody $(pg_config --bindir)"

  let scratch: Scratch
  let location: RegistryLocation

  init(_ kind: Kind) throws {
    scratch = try Scratch()
    let address =
      kind == .postgres ? PostgresAddress(url: "postgres:///postgres?user=test&host=\(scratch.folder)") : nil
    location = address.map(RegistryLocation.postgres) ?? .file(scratch.path("a.db"))
    guard kind == .postgres else { return }
    try scratch.run("\(Self.tools)/initdb --no-sync --username=test --encoding=UTF8 --locale=C data")
    try scratch.run("\(Self.tools)/pg_ctl -D data -l log -o \"-F -h '' -k \(scratch.folder)\" start")
  }

  deinit {
    if case .postgres = location { _ = try? scratch.run("\(Self.tools)/pg_ctl -D data -m immediate stop") }
  }

  func open() throws -> Registry {
    try Registry(at: location)
  }
}
