/// A builder that collects one HTTP/2 header block, which nghttp2 has decoded and checked, and turns it into a head or
/// trailers.
package struct HeaderBlock {
  /// The bytes that a header takes in HTTP/1 beside its name and value, so that one size limit means the same for both
  /// versions.
  private static let overheadPerField = 4

  private let sizeLimit: Int
  /// The bytes of the current block so far.
  package private(set) var size = 0
  private var error: MessageError?
  private var request = RequestHead()
  private var hasUnsupportedScheme = false
  private var isExtendedConnect = false
  private var status = 0

  package init(sizeLimit: Int) {
    self.sizeLimit = sizeLimit
  }

  /// Starts a new block, and makes room for a typical head.
  package mutating func begin() {
    size = 0
    error = nil
    hasUnsupportedScheme = false
    isExtendedConnect = false
    status = 0
    request = RequestHead(fields: Fields(capacity: 640))
    request.fields.hasLowercasedNames = true
  }

  /// Marks the block as invalid. The rest of the block is still decoded, to keep HPACK's table in step, but nothing
  /// more is stored.
  package mutating func reject(_ error: MessageError) {
    self.error = self.error ?? error
  }

  /// Adds a header that nghttp2 reports as invalid, if it is harmless. nghttp2 refuses every control character in a
  /// value, where RFC 9113 §8.2.1 and our HTTP/1 parser refuse only those that could end a line.
  package mutating func addInvalid(name: Bytes, value: Bytes) {
    let isName = !name.isEmpty && name.allSatisfy { $0.isTokenCharacter && !$0.isUppercase }
    let isOneLine = value.allSatisfy { $0 != 0 && $0 != .carriageReturn && $0 != .lineFeed }
    guard isName, isOneLine, !FieldName(name).isHopByHop else { return reject(.fieldValue) }
    add(name: name, value: value)
  }

  package mutating func add(name: Bytes, value: Bytes) {
    guard error == nil else { return }
    size += name.count + value.count + Self.overheadPerField
    guard size <= sizeLimit else { return reject(.headTooLarge) }
    guard request.fields.all.count < Fields.countLimit else { return reject(.tooManyFields) }
    let value = value.extracting(value.trimming(value.indices))
    if !name.starts(with: ":") {
      request.fields.append(name: name, value: value)
    } else if name.equals(":status") {
      status = value.decimalValue ?? 0
    } else if name.equals(":path") {
      request.pathRange = request.fields.store(value)
    } else if name.equals(":authority") {
      request.authorityRange = request.fields.store(value)
    } else if name.equals(":method") {
      request.method = Method(value)
      if request.method == .other { request.methodRange = request.fields.store(value) }
    } else if name.equals(":scheme") {
      request.scheme = Scheme(value)
      hasUnsupportedScheme = request.scheme == nil
    } else if name.equals(":protocol") {
      isExtendedConnect = true
      request.upgrade = RequestHead.acceptableUpgrade(value)
    }
  }

  /// Returns the block as a request head. An extended CONNECT (RFC 8441) comes out as the GET with Upgrade that it
  /// stands for.
  package mutating func takeRequest(endsStream: Bool) throws(MessageError) -> RequestHead {
    var head = try take()
    guard !hasUnsupportedScheme, head.path.isVisible, isExtendedConnect == (head.upgrade != nil) else {
      throw .target
    }
    if isExtendedConnect { head.method = .get }
    if head.authorityRange.isEmpty { head.authorityRange = head.fields.first(.host) ?? 0..<0 }
    if !isExtendedConnect, head.method != .connect {
      head.contentLength = try Framing.declared(in: head.fields)?.length
      head.hasBody = !endsStream
    }
    head.acceptsTrailers = head.fields.contains(.te)
    head.fields.removeHopByHopFields()
    head.fields.joinCookies()
    return head
  }

  package mutating func takeResponse(endsStream: Bool) throws(MessageError) -> ResponseHead {
    var head = ResponseHead(status: status, fields: try take().fields)
    guard (100...999).contains(status), status != 101 else { throw .http2 }
    if !head.isInterim, status != 204 { head.contentLength = try Framing.declared(in: head.fields)?.length }
    head.hasBody = !endsStream && !head.isInterim
    head.fields.removeHopByHopFields()
    return head
  }

  package mutating func takeTrailers() throws(MessageError) -> Fields {
    var trailers = try take().fields
    trailers.removeHopByHopFields()
    return trailers
  }

  private mutating func take() throws(MessageError) -> RequestHead {
    var taken = RequestHead()
    swap(&taken, &request)
    if let error { throw error }
    return taken
  }
}
