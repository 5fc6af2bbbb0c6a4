import CZlib
import FoundationEssentials
import Glibc
import SallyportConfiguration
import SallyportControl
import SallyportRegistry
import SallyportWire

/// The files of `log.audit`, as `restore` finds, reads and adds to them.
enum AuditLogFiles {
  /// The longest line that is kept. A gateway's are far shorter, so the rest of a longer one is of no use.
  private static let maxLineLength = 16 << 20

  /// Returns a log and the files that rotation has made of it, such as `audit.log.2.gz` and `audit.log-20270102`.
  static func withRotated(_ path: String) throws(CommandFailure) -> [String] {
    let name = path.split(separator: "/").last.map(String.init) ?? path
    let folder = String(path.dropLast(name.count))
    guard folder.isEmpty || access(folder, F_OK) == 0 || errno != ENOENT else { return [] }
    return try files(in: folder) { $0 == name || $0.hasPrefix(name + ".") || $0.hasPrefix(name + "-") }
  }

  /// Returns the files that an argument stands for: itself, or all those in a folder.
  static func named(_ path: String) throws(CommandFailure) -> [String] {
    guard fileType(at: path) == S_IFDIR else { return [path] }
    return try files(in: path.hasSuffix("/") ? path : path + "/") { _ in true }
  }

  /// Reads a file into the history. It may be compressed with gzip.
  static func read(_ path: String, into history: inout LoggedHistory) throws(CommandFailure) {
    guard let file = gzopen(path, "rbe") else { throw .failed("cannot read \(path.quoted): \(systemError)") }
    defer { gzclose(file) }
    var block = [UInt8](repeating: 0, count: 256 << 10)
    var splitter = LineSplitter(maxLineLength: maxLineLength)
    func addLine(_ line: ArraySlice<UInt8>, isTooLong _: Bool) {
      var text = line
      if text.last == .carriageReturn { text.removeLast() }
      if !text.isEmpty { history.add(line: text) }
    }
    while case let count = Int(gzread(file, &block, UInt32(block.count))), count > 0 {
      splitter.add(block, count: count, addLine)
    }
    var status = Z_OK
    gzerror(file, &status)
    guard status != Z_ERRNO else { throw .failed("cannot read \(path.quoted): \(systemError)") }
    splitter.endLine(addLine)
    history.endFile(named: path, isCutShort: status != Z_OK)
  }

  /// Adds lines to a log as its owner. Returns why that failed, if it did.
  static func append(_ lines: [AuditLine], to path: String) -> String? {
    FileOwner(ofFileAt: path).act {
      let descriptor = open(path, O_RDWR | O_CREAT | O_APPEND | O_NONBLOCK | O_CLOEXEC, 0o640)
      guard descriptor >= 0 else { return systemError }
      defer { close(descriptor) }
      // A crash may have left the last line unfinished.
      var last: UInt8 = .lineFeed
      pread(descriptor, &last, 1, lseek(descriptor, 0, SEEK_END) - 1)
      let bytes = (last == .lineFeed ? [] : [.lineFeed]) + AuditLine.encode(lines, from: GatewayNode.hostName)
      guard write(bytes: bytes, to: descriptor) else { return systemError }
      fsync(descriptor)
      return nil
    }
  }

  /// Returns the regular files of a folder, which is empty or ends in a slash.
  private static func files(in folder: String, where isWanted: (String) -> Bool) throws(CommandFailure) -> [String] {
    let listed = folder.isEmpty ? "." : folder
    guard access(listed, R_OK | X_OK) == 0, let names = try? FileManager.default.contentsOfDirectory(atPath: listed)
    else { throw .failed("cannot read \(listed.quoted): \(systemError)") }
    return names.filter(isWanted).sorted().map { folder + $0 }.filter { fileType(at: $0) == S_IFREG }
  }

  private static func fileType(at path: String) -> mode_t? {
    var status = stat()
    return stat(path, &status) == 0 ? status.st_mode & S_IFMT : nil
  }
}
