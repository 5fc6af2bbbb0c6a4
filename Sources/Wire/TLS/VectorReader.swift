/// A reader of the numbers and length-prefixed vectors that TLS messages are made of (RFC 8446 §3).
struct VectorReader {
  enum Extension: Int {
    case serverName = 0
    case applicationProtocol = 16
    case supportedVersions = 43
  }

  private let message: [UInt8]
  private var unread: Range<Int>

  init(_ message: [UInt8], within range: Range<Int>? = nil) {
    self.message = message
    unread = range ?? message.indices
  }

  var remaining: Int { unread.count }

  @discardableResult mutating func skip(_ length: Int) throws(MalformedHello) -> Range<Int> {
    guard length <= remaining else { throw MalformedHello() }
    defer { unread = unread.dropFirst(length) }
    return unread.prefix(length)
  }

  mutating func number(bytes: Int) throws(MalformedHello) -> Int {
    try skip(bytes).reduce(0) { $0 << 8 | Int(message[$1]) }
  }

  @discardableResult mutating func vector(lengthBytes: Int) throws(MalformedHello) -> Range<Int> {
    try skip(number(bytes: lengthBytes))
  }

  /// Returns a reader for one extension in the list that starts here, which old hellos leave out. A repeated extension
  /// is an error.
  func findExtension(_ wanted: Extension) throws(MalformedHello) -> VectorReader? {
    guard remaining > 0 else { return nil }
    var rest = self
    var list = VectorReader(message, within: try rest.vector(lengthBytes: 2))
    var found: VectorReader?
    while list.remaining > 0 {
      let type = try list.number(bytes: 2)
      let content = try list.vector(lengthBytes: 2)
      guard type == wanted.rawValue else { continue }
      guard found == nil else { throw MalformedHello() }
      found = VectorReader(message, within: content)
    }
    return found
  }
}
