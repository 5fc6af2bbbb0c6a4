import CNGHTTP2
import SallyportWire

/// A head in the form that nghttp2 takes. It points into the head, so it exists only inside the calls below;
/// nghttp2 copies it, and lowers the case of names.
struct HeaderList: ~Copyable {
  /// For the pseudo-header fields, Content-Length and TE.
  private static let extraEntries: Int = 8

  private let space: UnsafeMutableBufferPointer<nghttp2_nv>
  private let text: UnsafeBufferPointer<UInt8>
  private(set) var count: Int = 0

  var entries: UnsafePointer<nghttp2_nv>? { UnsafePointer(space.baseAddress) }

  static func with<Result>(_ head: RequestHead, pool: BlockPool, _ body: (borrowing HeaderList) -> Result) -> Result {
    var words = ByteQueue(pool: pool)
    words.append(head.methodName)
    let methodLength = words.count
    if let length = head.contentLength { words.append(number: length) }
    return build(head.fields, words) { list, words in
      list.add(":method", words[..<methodLength])
      list.add(":authority", list.text[head.authorityRange])
      if head.method != .connect {
        list.add(":scheme", literal: head.scheme == .https ? "https" : "http")
        list.add(":path", list.text[head.pathRange])
      }
      list.add(head.fields, contentLength: words[methodLength...])
      if head.acceptsTrailers { list.add("te", literal: "trailers") }
      return body(list)
    }
  }

  static func with(_ head: ResponseHead, status: Int, pool: BlockPool, _ body: (borrowing HeaderList) -> Void) {
    var words = ByteQueue(pool: pool)
    words.append(number: status)
    let statusLength = words.count
    if let length = head.contentLength { words.append(number: length) }
    build(head.fields, words) { list, words in
      list.add(":status", words[..<statusLength])
      list.add(head.fields, contentLength: words[statusLength...])
      body(list)
    }
  }

  static func with(trailers: Fields, pool: BlockPool, _ body: (borrowing HeaderList) -> Void) {
    build(trailers, ByteQueue(pool: pool)) { list, words in
      list.add(trailers, contentLength: words[...])
      body(list)
    }
  }

  private static func build<Result>(
    _ fields: Fields, _ words: borrowing ByteQueue, _ body: (inout HeaderList, UnsafeBufferPointer<UInt8>) -> Result
  ) -> Result {
    withUnsafeTemporaryAllocation(of: nghttp2_nv.self, capacity: fields.all.count + extraEntries) { space in
      fields.all.text.withUnsafeBufferPointer { text in
        var list = HeaderList(space: space, text: text)
        return words.bytes.withUnsafeBufferPointer { body(&list, $0) }
      }
    }
  }

  private mutating func add(_ fields: Fields, contentLength: Slice<UnsafeBufferPointer<UInt8>>) {
    for field in fields.all {
      add(
        name: UnsafeBufferPointer(rebasing: text[field.name]), value: UnsafeBufferPointer(rebasing: text[field.value]))
    }
    if !contentLength.isEmpty { add("content-length", contentLength) }
  }

  private mutating func add(_ name: StaticString, literal: StaticString) {
    add(name, UnsafeBufferPointer(start: literal.utf8Start, count: literal.utf8CodeUnitCount)[...])
  }

  private mutating func add(_ name: StaticString, _ value: Slice<UnsafeBufferPointer<UInt8>>) {
    add(name: UnsafeBufferPointer(start: name.utf8Start, count: name.utf8CodeUnitCount), value: .init(rebasing: value))
  }

  private mutating func add(name: UnsafeBufferPointer<UInt8>, value: UnsafeBufferPointer<UInt8>) {
    space[count] = nghttp2_nv(
      name: .init(mutating: name.baseAddress), value: .init(mutating: value.baseAddress), namelen: name.count,
      valuelen: value.count, flags: 0)
    count += 1
  }
}
