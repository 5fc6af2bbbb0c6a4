/// A parser that follows the TLS records in one direction of a tunnel and extracts the hellos, however they are split.
package struct HelloReader {
  /// The largest hello that is accepted. It is well above any real one: a hello with a post-quantum key share has under
  /// 2 KiB.
  package static let sizeLimit = 64 << 10

  package enum Sender {
    case client, server
  }

  /// Something that the reader has recognised in the stream.
  package enum Event: Equatable {
    case clientHello(ClientHello)
    case serverHello(ServerHello)
    /// The handshake has failed, so there is no hello to check.
    case fatalAlert
    case otherProtocol
  }

  private enum AlertLevel: UInt8 {
    case warning = 1
    case fatal
  }

  private enum RecordType: UInt8 {
    case changeCipherSpec = 20
    case alert, handshake, applicationData
  }

  /// Whether a well-formed warning alert has come, which no other protocol's bytes would spell by chance.
  package private(set) var hasSeenWarning = false
  private let sender: Sender
  private var recordHeader: [UInt8] = []
  private var recordType: RecordType = .handshake
  private var restOfRecord = 0
  private var isAtStartOfRecord = false
  /// The handshake message so far, with its four bytes of type and length.
  private var message: [UInt8] = []

  package init(from sender: Sender) {
    self.sender = sender
  }

  /// Whether the last bytes read may be the beginning of a hello.
  package var isInsideHello: Bool {
    !message.isEmpty || recordHeader.first == RecordType.handshake.rawValue
      || (restOfRecord > 0 && recordType == .handshake)
  }

  /// Reads from `offset` up to the next event and moves `offset` there. Returns nil when the input is used up.
  package mutating func read(_ input: Bytes, at offset: inout Int) throws(MalformedHello) -> Event? {
    while offset < input.count {
      if restOfRecord == 0 {
        offset += 1
        if acceptHeaderByte(input[offset - 1]) { continue }
        guard message.isEmpty else { throw MalformedHello() }
        return .otherProtocol
      }
      let isFirstPiece = isAtStartOfRecord
      let piece = input.extracting(droppingFirst: offset).extracting(
        first: recordType == .handshake ? min(restOfRecord, missingFromMessage) : restOfRecord)
      offset += piece.count
      restOfRecord -= piece.count
      isAtStartOfRecord = false
      if recordType == .handshake, let event = try acceptHandshake(piece) { return event }
      // A client goes on after a warning, so a hello may still follow one.
      guard recordType == .alert, isFirstPiece else { continue }
      let level = AlertLevel(rawValue: piece[0])
      if level == .fatal, message.isEmpty { return .fatalAlert }
      if level == .warning, piece.count + restOfRecord == 2 { hasSeenWarning = true }
    }
    return nil
  }

  /// Adds a byte to the record header. Returns false at the first byte that no TLS record has, so that other protocols
  /// wait for nothing.
  private mutating func acceptHeaderByte(_ byte: UInt8) -> Bool {
    recordHeader.append(byte)
    guard let type = RecordType(rawValue: recordHeader[0]), recordHeader.count < 2 || recordHeader[1] == 3 else {
      return false
    }
    if recordHeader.count == 5 {
      recordType = type
      restOfRecord = Int(recordHeader[3]) << 8 | Int(recordHeader[4])
      isAtStartOfRecord = true
      recordHeader.removeAll(keepingCapacity: true)
    }
    return true
  }

  private var missingFromMessage: Int {
    let bodyLength = message.count < 4 ? 0 : message[1..<4].reduce(0) { $0 << 8 | Int($1) }
    return 4 + bodyLength - message.count
  }

  private mutating func acceptHandshake(_ piece: Bytes) throws(MalformedHello) -> Event? {
    message.append(piece)
    // Type 0 is HelloRequest, which a client skips while it waits for the ServerHello.
    let isExpected = sender == .client ? message[0] == 1 : message[0] == 2 || message[0] == 0
    guard isExpected else { return .otherProtocol }
    guard message.count + missingFromMessage <= Self.sizeLimit else { throw MalformedHello() }
    guard missingFromMessage == 0 else { return nil }

    let type = message[0]
    let body = Array(message[4...])
    message = []
    switch type {
    case 1: return .clientHello(try ClientHello(body: body))
    case 2: return .serverHello(try ServerHello(body: body))
    default: return nil
    }
  }
}
