import Glibc
import SallyportConfiguration
import SallyportWire

/// Reads a file of any size, a line at a time.
struct LineReader {
  private static let longestLine = 1 << 20
  private static let byteOrderMark: [UInt8] = [0xEF, 0xBB, 0xBF]

  /// `-` is stdin.
  let path: String

  /// Gives each line with its number; nil for one that is too long to keep. Empty lines are passed over.
  func readLines(_ visit: (ArraySlice<UInt8>?, Int) -> Void) throws(Failure) {
    let descriptor = path == "-" ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC)
    guard descriptor >= 0 else { throw unreadable(systemError) }
    defer { close(descriptor) }
    var block = [UInt8](repeating: 0, count: 256 << 10)
    var line: [UInt8] = []
    var number = 0
    func endLine() {
      number += 1
      var text = line.dropFirst(line.starts(with: Self.byteOrderMark) ? Self.byteOrderMark.count : 0)
      while let last = text.last, last == .carriageReturn || last.isBlank { text.removeLast() }
      if !text.isEmpty { visit(line.count > Self.longestLine ? nil : text, number) }
    }
    while case let count = read(descriptor, &block, block.count), count != 0 {
      if count < 0, errno == EINTR { continue }
      guard count > 0 else { throw unreadable(systemError) }
      guard number > 0 || !block.starts(with: [0x1F, 0x8B]) else {
        throw unreadable("it is compressed; use `zcat FILE | sallyport check --replay -`")
      }
      var start = 0
      while start < count {
        let end = block.span.extracting(first: count).firstIndex(of: .lineFeed, from: start) ?? count
        if line.count <= Self.longestLine { line += block[start..<end] }
        start = end + 1
        guard end < count else { break }
        endLine()
        line.removeAll(keepingCapacity: true)
      }
    }
    endLine()
  }

  func unreadable(_ reason: String) -> Failure {
    Failure(status: Failure.wrongUsage, message: "sallyport: cannot replay \(path.quoted): \(reason)")
  }
}
