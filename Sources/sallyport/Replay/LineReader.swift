import Glibc
import SallyportConfiguration
import SallyportWire

/// A reader that goes through a file of any size, a line at a time.
struct LineReader {
  private static let maxLineLength = 1 << 20

  /// The file's path, or `-` for stdin.
  let path: String

  /// Calls `visit` with each line and its number. A line that is too long to keep is given as nil, and empty lines are
  /// skipped.
  func readLines(_ visit: (ArraySlice<UInt8>?, Int) -> Void) throws(CommandFailure) {
    let descriptor = path == "-" ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC)
    guard descriptor >= 0 else { throw unreadable(systemError) }
    defer { close(descriptor) }
    var block = [UInt8](repeating: 0, count: 256 << 10)
    var splitter = LineSplitter(maxLineLength: Self.maxLineLength)
    var number = 0
    func visitLine(_ line: ArraySlice<UInt8>, isTooLong: Bool) {
      number += 1
      var text = line
      while let last = text.last, last == .carriageReturn || last.isBlank { text.removeLast() }
      if !text.isEmpty { visit(isTooLong ? nil : text, number) }
    }
    while case let count = read(descriptor, &block, block.count), count != 0 {
      if count < 0, errno == EINTR { continue }
      guard count > 0 else { throw unreadable(systemError) }
      guard number > 0 || !block.starts(with: [0x1F, 0x8B]) else {
        throw unreadable("it is compressed; use `zcat FILE | sallyport check --replay -`")
      }
      splitter.add(block, count: count, visitLine)
    }
    splitter.endLine(visitLine)
  }

  func unreadable(_ reason: String) -> CommandFailure {
    CommandFailure(status: CommandFailure.usageStatus, message: "sallyport: cannot replay \(path.quoted): \(reason)")
  }
}
