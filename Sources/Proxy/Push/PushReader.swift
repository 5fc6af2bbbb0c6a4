import SallyportMetrics
import SallyportTransport
import SallyportWire

/// A stream that takes a server's place, and answers one request from a stored push as that arrives. It lives on one
/// loop, and other threads reach it only by posting there.
final class PushReader: OutgoingStream, @unchecked Sendable {
  /// The headers with which a request asks for something other than the plain resource.
  private static let selectingHeaders = ["range", "if-match", "if-range", "if-unmodified-since"]

  var delegate: (any StreamDelegate)?
  var responseDelegate: (any ResponseDelegate)?
  private(set) var wireCounts = ByteCounts()
  let connectionDetails: ConnectionDetails

  private let loop: EventLoop
  private let store: PushStore
  private let requestFields: Fields
  private var push: StoredPush?
  private var hasHead = false
  private var isPaused = false

  /// Returns the reader of a push that may answer this request. A request that may change the resource invalidates its
  /// pushes instead.
  static func claim(
    for request: borrowing RequestHead, with permit: borrowing Permit, in store: PushStore, on loop: EventLoop
  ) -> PushReader? {
    guard !store.isEmpty else { return nil }
    let request = copy request
    var key = PushKey(for: request, credentialsOf: request, with: permit)
    guard request.method == .get || request.method == .head else {
      for method in [Method.get, .head] where request.method != .options {
        key.method = method
        store.invalidate(key)
      }
      return nil
    }
    let isSelective = request.fields.all.contains { field in
      selectingHeaders.contains { request.fields[field.name].equals(ignoringCase: $0.utf8Span.span) }
    }
    guard !isSelective, !request.hasBody, request.kind == .forward else { return nil }
    return PushReader(claiming: key, for: request.fields, in: store, on: loop)
  }

  private init?(claiming key: PushKey, for requestFields: Fields, in store: PushStore, on loop: EventLoop) {
    guard let push = store.claim(key, for: requestFields) else { return nil }
    self.loop = loop
    self.store = store
    self.requestFields = requestFields
    self.push = push
    connectionDetails = push.connection
  }

  var isWritable: Bool { true }
  var verifiedServer: VerifiedServer? { nil }
  var verifiedParent: VerifiedServer? { nil }

  func request(_ head: RequestHead) {
    guard let push else { return }
    store.follow(push) { [loop] in loop.post { self.deliver() } }
  }

  func send(_ bytes: Bytes) {}
  func finish(trailers: Fields?) {}

  func pauseReading() {
    isPaused = true
  }

  func resumeReading() {
    guard isPaused else { return }
    isPaused = false
    loop.post { self.deliver() }
  }

  func close() {
    delegate = nil
    responseDelegate = nil
    if let push = push.take() { store.release(push) }
  }

  private func deliver() {
    loop.assertOnLoop()
    while let push, !isPaused {
      switch store.read(push, for: requestFields) {
      case .nothingYet: return
      case .gone:
        delegate?.streamFailed(hasHead ? .reset : .unprocessed)
        return
      case .piece(.head(let head)):
        hasHead = true
        responseDelegate?.responseBegan()
        responseDelegate?.received(head)
      case .piece(.data(let bytes)):
        wireCounts.responseBodyBytesReceived += bytes.count
        delegate?.streamReceived(bytes.span)
      case .piece(.end(let trailers)):
        delegate?.streamEnded(trailers: trailers)
        return
      }
    }
  }
}
