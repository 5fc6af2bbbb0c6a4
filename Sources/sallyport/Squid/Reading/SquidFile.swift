import SallyportConfiguration

/// The lines of a squid.conf, or of a file that one names.
struct SquidFile {
  /// Why a file can't be used.
  struct Unreadable: Error {
    let reason: String
  }

  private static let byteOrderMark: [UInt8] = [0xEF, 0xBB, 0xBF]

  /// All lines, without the white space in front and their line ends. A position gives a line's number.
  let lines: [ArraySlice<UInt8>]
  /// Whether it began with a byte order mark, which Squid takes for a part of the first word.
  let hasByteOrderMark: Bool
  let byteCount: Int

  init(at path: String) throws(Unreadable) {
    let bytes: [UInt8]
    do { bytes = try readFile(at: path) } catch { throw Unreadable(reason: error.description) }
    guard !bytes.contains(0) else { throw Unreadable(reason: "it is not UTF-8 text") }
    byteCount = bytes.count
    hasByteOrderMark = bytes.starts(with: Self.byteOrderMark)
    let lineEnd = UInt8(ascii: bytes.contains(UInt8(ascii: "\n")) ? "\n" : "\r")
    lines = bytes.dropFirst(hasByteOrderMark ? Self.byteOrderMark.count : 0)
      .split(separator: lineEnd, omittingEmptySubsequences: false)
      .map { line in line.prefix { $0 != UInt8(ascii: "\r") }.drop(while: \.isSquidSpace) }
  }

  /// The words of each line that has any, up to a comment.
  var wordsByLine: [[String]] {
    lines.map { line in
      line.split(whereSeparator: \.isSquidSpace).prefix { $0.first != UInt8(ascii: "#") }
        .map { String(decoding: $0, as: UTF8.self) }
    }.filter { !$0.isEmpty }
  }

  /// Returns where a file is that `directive` names. Squid starts a relative path at its working folder, which is
  /// unknown here, so it starts at the folder of the file that has the directive.
  static func path(_ path: String, namedBy directive: SquidDirective) -> String {
    let file = directive.location.file
    guard !path.hasPrefix("/"), let slash = file.lastIndex(of: "/") else { return path }
    return file[...slash] + path
  }
}
