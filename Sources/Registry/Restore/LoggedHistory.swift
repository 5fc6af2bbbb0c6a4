import FoundationEssentials

/// How far a registry, or a backup of it, has got.
struct RegistryPosition: Equatable {
  let registry: String
  let revision: Int
  /// The digest and the number of its newest audit entry.
  let head: String
  let entryNumber: Int
  /// The time of its latest audit entry, as a line has it.
  let time: String
  /// Whether its last write was a restore.
  let isFreshlyRestored: Bool

  init(of database: any Database) throws(RegistryError) {
    let source = Registry(database)
    let newest = try source.newestAuditEntry()
    registry = try source.registryID()
    revision = try source.currentRevision()
    head = newest?.digest ?? ""
    entryNumber = newest?.number ?? 0
    time = AuditLine.text(ofTime: try database.number("SELECT max(time) FROM audit"))
    isFreshlyRestored = newest.flatMap(RestoreEntry.init)?.revision == revision
  }
}

/// The lines of one transaction, as far as they have been found.
struct LoggedTransaction {
  let commit: AuditLine.Commit
  let time: String
  /// Its lines by their part numbers, so that a line which is read twice counts once.
  var parts: [Int: AuditLine] = [:]

  var lines: [AuditLine] { parts.sorted { $0.key < $1.key }.map(\.value) }
  var isComplete: Bool { parts.count == commit.parts }
  var restore: RestoreEntry? { parts[1]?.entry.flatMap(RestoreEntry.init) }
}

/// What audit logs say has happened to a registry since a backup. The logs may come in any order, and may overlap.
package struct LoggedHistory {
  /// A file that ends in a line which was cut short, with the node and the revision of its last whole line.
  struct TornEnd {
    let file: String
    let node: String?
    let revision: Int
  }

  /// The bound on a line's revision and id, which keeps sums of them from overflowing.
  private static let numbers = 0...(1 << 53)
  /// How every line that a gateway writes begins.
  private static let lineStart = Array(#"{"action":"#.utf8)

  let backup: RegistryPosition
  private(set) var fileCount = 0
  /// The latest revision that each node's lines mention.
  private(set) var revisionsByNode: [String?: Int] = [:]
  private(set) var lastTime: String?
  private(set) var tornEnds: [TornEnd] = []
  /// The restrictions that were in force and not saved.
  private(set) var unsaved: [AuditLine] = []
  private(set) var foreignLineCount = 0
  /// The log that the gateway writes to, if it should have been read and is gone. Only its rotated files are left.
  package var missingLog: String?
  /// The files that have text, but no audit line.
  private(set) var filesWithoutLines: [String] = []
  /// When another registry last disabled a name.
  private(set) var lastForeignDisable: String?
  private var found: [AuditLine.Commit: [String: LoggedTransaction]] = [:]
  private var lastLineOfFile: (node: String?, revision: Int)?
  private var isFileTorn = false
  private var fileHasText = false
  private var fileHasLines = false
  private let decoder = JSONDecoder()

  init(since backup: RegistryPosition) {
    self.backup = backup
  }

  var lastRevision: Int? { revisionsByNode.values.max() }

  /// The transactions that the backup lacks, in the order in which they committed.
  var transactions: [LoggedTransaction] {
    let all = found.values.flatMap(\.values)
    // Only the clocks can put two histories in order.
    guard firstRepeatedRevision == nil else {
      return all.sorted { ($0.time, $0.commit.revision) < ($1.time, $1.commit.revision) }
    }
    return all.sorted { $0.commit.revision < $1.commit.revision }
  }

  /// The first revision that was given out twice, because the registry lost writes or was put back by hand.
  var firstRepeatedRevision: Int? {
    Dictionary(grouping: found.values.flatMap(\.values), by: \.commit.revision)
      .filter { $0.key <= backup.revision || $0.value.count > 1 }.keys.min()
  }

  /// Takes in the next line of a file. Other lines, such as the transaction log's on stdout, are passed over.
  package mutating func add(line text: ArraySlice<UInt8>) {
    fileHasText = true
    guard text.first == UInt8(ascii: "{"), let line = try? decoder.decode(AuditLine.self, from: Data(text)) else {
      // After a power cut, a file may end in zeros.
      if text.first == 0 || zip(text, Self.lineStart).allSatisfy(==) { isFileTorn = true }
      return
    }
    fileHasLines = true
    guard let registry = line.registry, let revision = line.commit?.revision ?? line.seen,
      Self.numbers.contains(revision), Self.numbers.contains(line.id.flatMap { Int($0) } ?? 0)
    else { return }
    guard registry == backup.registry else { return addForeign(line) }
    isFileTorn = false
    lastLineOfFile = (line.node, revision)
    revisionsByNode[line.node] = max(revision, revisionsByNode[line.node] ?? 0)
    lastTime = max(line.time, lastTime ?? "")
    guard let commit = line.commit else {
      if revision >= backup.revision || line.time > backup.time, line.changes != nil { unsaved.append(line) }
      return
    }
    // An entry that is later than all of the backup's is not in it, whatever its revision.
    guard revision > backup.revision || (line.id != nil && line.time > backup.time),
      let part = line.part, part >= 1, part <= commit.parts
    else { return }
    found[commit, default: [:]][line.time, default: LoggedTransaction(commit: commit, time: line.time)].parts[part] =
      line
  }

  /// Ends a file. With `isCutShort`, its end could not be read.
  package mutating func endFile(named file: String, isCutShort: Bool) {
    if isFileTorn || isCutShort {
      tornEnds.append(TornEnd(file: file, node: lastLineOfFile?.node, revision: lastLineOfFile?.revision ?? .max))
    }
    if fileHasText, !fileHasLines { filesWithoutLines.append(file) }
    fileCount += 1
    fileHasText = false
    fileHasLines = false
    isFileTorn = false
    lastLineOfFile = nil
  }

  private mutating func addForeign(_ line: AuditLine) {
    foreignLineCount += 1
    guard line.changes?.contains(where: { $0.name?.disabled == true }) == true else { return }
    lastForeignDisable = max(line.time, lastForeignDisable ?? "")
  }
}
