import FoundationEssentials
import SallyportClient
import SallyportDeviceProtocol
import SallyportMetrics
import SallyportTransport
import SallyportWire

/// One request and its response, in memory. To the client it is a stream on a connection to the gateway. The gateway's
/// side is a task, which starts with the request's head and is cancelled when the client closes the stream.
@NetworkActor final class SimulatedExchange: @NetworkActor OutgoingStream {
  var delegate: (any StreamDelegate)?
  var responseDelegate: (any ResponseDelegate)?
  /// An address that is reserved for examples (RFC 5737), so that no record can be taken for a real one.
  let connectionDetails = ConnectionDetails(local: nil, remote: SocketAddress(IPAddress(v4: 0xC000_0201), port: 443))
  let verifiedServer: VerifiedServer? = nil
  let verifiedParent: VerifiedServer? = nil
  let isWritable = true
  private(set) var wireCounts = ByteCounts()

  private var serve: (@NetworkActor (RequestHead, SimulatedExchange) async -> Void)?
  private var task: Task<Void, Never>?
  private let changed = LoopCondition()
  private var received = Data()
  private var hasRequestEnded = false
  private var isPaused = false

  init(servedBy serve: @escaping @NetworkActor (RequestHead, SimulatedExchange) async -> Void) {
    self.serve = serve
  }

  // MARK: The client's side

  func request(_ head: RequestHead) {
    guard let serve = serve.take() else { return }
    task = Task { await serve(head, self) }
  }

  func send(_ bytes: Bytes) {
    bytes.withUnsafeBufferPointer { received.append($0) }
    wireCounts.requestBodyBytesSent += bytes.count
    changed.notify()
  }

  func finish(trailers: Fields?) {
    hasRequestEnded = true
    changed.notify()
  }

  func pauseReading() {
    isPaused = true
  }

  func resumeReading() {
    isPaused = false
    changed.notify()
  }

  func close() {
    delegate = nil
    responseDelegate = nil
    task.take()?.cancel()
  }

  // MARK: The gateway's side

  func readBody() async throws -> Data {
    try await changed.wait { hasRequestEnded }
    return received
  }

  /// Returns the bytes that the client has sent since the last call, or nil once it has ended its direction.
  func read() async throws -> Data? {
    try await changed.wait { hasRequestEnded || !received.isEmpty }
    defer { received = Data() }
    return received.isEmpty ? nil : received
  }

  func sendHead(status: Int, headers: HeaderFields = [:], length: Int? = nil) throws(ClientError) {
    var head = ResponseHead(status: status, fields: try headers.encoded())
    head.contentLength = length
    head.hasBody = length != 0
    let client = responseDelegate.take()
    client?.responseBegan()
    client?.received(head)
  }

  /// Sends a part of the body, once the client has room for it.
  func write(_ data: Data) async throws {
    try await changed.wait { !isPaused }
    wireCounts.responseBodyBytesReceived += data.count
    data.withUnsafeBytes { delegate?.streamReceived(Bytes(_unsafeBytes: $0)) }
  }

  func end(trailers: HeaderFields = [:]) throws(ClientError) {
    delegate?.streamEnded(trailers: trailers.isEmpty ? nil : try trailers.encoded())
  }

  /// Sends a whole response of one of the gateway's own endpoints.
  func respond(json value: some Encodable) async throws {
    try sendHead(status: 200)
    try await write(JSONEncoder().encode(value))
    try end()
  }

  /// Answers as the gateway does when it refuses, so that the client throws an error with this code and description.
  /// After a response's head, all that is left is to break off.
  func refuse(with error: ClientError) async {
    guard responseDelegate != nil else { return reset() }
    let status = ProxyStatus(error: "http_request_denied", details: error.code.rawValue)
    try? sendHead(status: error.gatewayStatus ?? 502, headers: ["\(ProxyStatus.headerName)": status.value])
    try? await write(Data(error.description.utf8))
    try? end()
  }

  func reset() {
    let client = delegate
    close()
    client?.streamFailed(.reset)
  }

  /// Keeps the response open, and throws when the client closes it.
  func waitUntilClosed() async throws {
    try await changed.wait { false }
  }
}
