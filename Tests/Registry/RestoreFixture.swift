import SallyportPolicy
import SallyportRegistry
import Synchronization
import TestSupport

/// An audit log in memory.
final class MemoryAuditLog: AuditLog {
  let isOn = true
  let isStandardOutput = false
  let interruptions = 0
  private let bytes = Mutex<[UInt8]>([])

  var lines: [ArraySlice<UInt8>] { bytes.withLock { $0.split(separator: UInt8(ascii: "\n")) } }

  func write(_ lines: [AuditLine]) {
    bytes.withLock { $0 += AuditLine.encode(lines, from: "node") }
  }

  func writeAndWait(_ lines: [AuditLine]) {
    write(lines)
  }
}

/// An SQLite registry with its audit log, which a test backs up and restores.
final class RestoreFixture {
  let log = MemoryAuditLog()
  private let scratch: Scratch
  private let location: RegistryLocation
  private var registry: Registry?

  init() throws {
    scratch = try Scratch()
    location = .file(scratch.path("a.db"))
    try write { try $0.audit("signing-key.new", by: "gateway", subject: "first") }
  }

  func open() throws -> Registry {
    let opened = try registry ?? Registry(at: location)
    opened.auditLog = log
    registry = opened
    return opened
  }

  @discardableResult func write<Result>(_ body: (RegistryTransaction) throws -> Result) throws -> Result {
    try open().write(body)
  }

  func backUp(as name: String = "backup") throws {
    // A backup closes a descriptor of the file, which would drop this process's locks.
    registry = nil
    try Registry.backUp(location, to: scratch.path(name), via: scratch.path("partial"))
  }

  /// Puts a backup in place as a file, without a restore.
  func copyBack(_ name: String) throws {
    registry = nil
    try scratch.run("rm -f a.db-wal a.db-shm && cp \(name) a.db")
  }

  /// Restores a backup whatever gaps there are.
  @discardableResult func restore(
    _ name: String = "backup", from lines: [ArraySlice<UInt8>]? = nil, except: [String] = []
  )
    throws -> RestoreReport
  {
    registry = nil
    let restore = Restore(of: scratch.path(name), to: location, isDryRun: false)
    var history = try restore.open()
    for line in lines ?? log.lines { history.add(line: line) }
    history.endFile(named: "audit.log", isCutShort: false)
    let report = try restore.prepare(from: history, exceptedGroups: Set(except.map(CaselessName.init)), by: "test")
    _ = try restore.commit()
    log.write(restore.auditLines)
    return report
  }
}
