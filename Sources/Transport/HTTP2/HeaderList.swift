import CNGHTTP2
import SallyportWire

/// A head in the form that nghttp2 takes: pointers to names and values, which this keeps alive and in place.
/// nghttp2 copies it, and lowers the case of names.
struct HeaderList: ~Copyable {
  private static let longestProtocolName = 256

  private let fields: Fields
  /// The digits of a status and a length, and the name of a protocol. They fit the first block, so that never moves.
  private var texts: ByteQueue
  private var pairs: ByteQueue

  var count: Int { pairs.count / MemoryLayout<nghttp2_nv>.stride }
  var entries: UnsafePointer<nghttp2_nv>? {
    pairs.bytes.withUnsafeBytes { $0.baseAddress?.assumingMemoryBound(to: nghttp2_nv.self) }
  }

  init(_ head: borrowing RequestHead, pool: BlockPool) {
    self.init(keeping: head.fields, pool: pool)
    if let upgrade = head.upgrade {
      // RFC 8441: an extended CONNECT stands for a GET with Upgrade.
      texts.append(text: String(upgrade.utf8Span.span.extracting(first: Self.longestProtocolName)))
      add(":method", ("CONNECT" as StaticString).bytes)
      add(Self.pair((":protocol" as StaticString).bytes, texts.bytes))
    } else {
      add(":method", head.methodName)
    }
    add(":authority", head.authority)
    if head.method != .connect {
      let scheme: StaticString = head.scheme == .https ? "https" : "http"
      add(":scheme", scheme.bytes)
      add(":path", head.path)
    }
    add(head.fields)
    // The DATA of an extended CONNECT is the new protocol's, which no length bounds.
    if let length = head.contentLength, head.upgrade == nil { add("content-length", number: length) }
    if head.acceptsTrailers { add("te", ("trailers" as StaticString).bytes) }
  }

  init(_ head: borrowing ResponseHead, pool: BlockPool) {
    self.init(keeping: head.fields, pool: pool)
    // RFC 8441 §5: the answer that accepts an extended CONNECT is 200.
    add(":status", number: head.status == 101 ? 200 : head.status)
    add(head.fields)
    if let length = head.contentLength { add("content-length", number: length) }
  }

  init(trailers: borrowing Fields, pool: BlockPool) {
    self.init(keeping: copy trailers, pool: pool)
    add(trailers)
  }

  private init(keeping fields: consuming Fields, pool: BlockPool) {
    self.fields = fields
    texts = ByteQueue(pool: pool)
    pairs = ByteQueue(pool: pool)
  }

  private mutating func add(_ fields: borrowing Fields) {
    let text = fields.all.text
    for index in fields.all.indices {
      let field = fields.all[index]
      add(Self.pair(text.extracting(field.name), text.extracting(field.value)))
    }
  }

  private mutating func add(_ name: StaticString, number: Int) {
    let start = texts.count
    texts.append(number: number)
    add(Self.pair(name.bytes, texts.bytes.extracting(droppingFirst: start)))
  }

  private mutating func add(_ name: StaticString, _ value: Bytes) {
    add(Self.pair(name.bytes, value))
  }

  private mutating func add(_ pair: nghttp2_nv) {
    pairs.append(upTo: MemoryLayout<nghttp2_nv>.stride) { space in
      space.storeBytes(of: pair, as: nghttp2_nv.self)
      return space.count
    }
  }

  private static func pair(_ name: Bytes, _ value: Bytes) -> nghttp2_nv {
    nghttp2_nv(
      name: name.withUnsafeBufferPointer { UnsafeMutablePointer(mutating: $0.baseAddress) },
      value: value.withUnsafeBufferPointer { UnsafeMutablePointer(mutating: $0.baseAddress) }, namelen: name.count,
      valuelen: value.count, flags: 0)
  }
}
