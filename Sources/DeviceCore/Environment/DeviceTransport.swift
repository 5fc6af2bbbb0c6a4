package import FoundationEssentials
package import SallyportDeviceProtocol
package import SallyportPolicy
package import SallyportWire

/// A device's connection to its gateways. A call that the gateway refuses, or never answers, throws a `DeviceCallError`.
package protocol DeviceTransport: AnyObject {
  /// The machine's own addresses, which change when it joins or leaves a network.
  var localAddresses: Set<IPAddress> { get }

  /// Makes later calls go to the enrolment's gateways with its certificate. Nil makes them fail. Open streams continue.
  func use(_ enrolment: DeviceEnrolment?)
  /// Sets the CAs that later connections trust.
  func trust(_ authorities: TrustedAuthorities)
  /// Whether these CAs would vouch for the gateway that is connected now.
  func wouldAcceptGateway(under authorities: TrustedAuthorities) -> Bool
  /// Closes the connections once their streams have ended.
  func close()

  /// Calls an endpoint, and returns the body of its successful response.
  func send(_ body: Data?, to endpoint: DeviceEndpoint) async throws -> Data
  /// Does the same without a certificate, at the gateways that a closed store remembers.
  func send(_ body: Data, to endpoint: DeviceEndpoint, at registration: EscrowContact.Registration) async throws -> Data
  /// Requests a stream of server-sent events, and returns once the gateway has accepted.
  func openEventStream(at endpoint: DeviceEndpoint, query: String?, lastEventID: Int?) async throws
    -> any EventStreamBody
}

/// The bytes of a stream of server-sent events.
package protocol EventStreamBody: AnyObject {
  /// Returns the next bytes, or nil at the end. It throws when the stream is closed or the task is cancelled.
  func read() async throws -> Data?
  func close()
}

/// What a device needs to know about an error from its transport.
package protocol DeviceCallError: Error {
  /// The HTTP status, if the gateway answered.
  var gatewayStatus: Int? { get }
  /// Whether no gateway could be reached, or it has lost its registry.
  var isGatewayDown: Bool { get }
  /// Whether something at the gateway's address has taken the connection, if only a load balancer.
  var hasReachedPeer: Bool { get }
  /// Whether the gateway does not accept the device's certificate.
  var isUnauthenticated: Bool { get }
  /// Whether a task would fail like this if an administrator had just blocked, locked or wiped the device.
  var mayBeRevocation: Bool { get }
}

extension DeviceCallError {
  /// Whether a gateway that works has refused.
  package var isRefusal: Bool { gatewayStatus != nil && !isGatewayDown }
}

extension DeviceTransport {
  /// Calls an endpoint with a JSON body, and decodes its response.
  package func call<Response: Decodable>(
    _ endpoint: DeviceEndpoint, with body: (any Encodable)? = nil, returning _: Response.Type
  ) async throws -> Response {
    try Response(fromGateway: await send(body.map { try JSONEncoder().encode($0) }, to: endpoint))
  }

  func call<Response: Decodable>(
    _ endpoint: DeviceEndpoint, with body: some Encodable, at registration: EscrowContact.Registration,
    returning _: Response.Type
  ) async throws -> Response {
    try Response(fromGateway: await send(JSONEncoder().encode(body), to: endpoint, at: registration))
  }

  /// Calls an endpoint whose response only has to be JSON.
  func call(_ endpoint: DeviceEndpoint, with body: (any Encodable)? = nil) async throws {
    _ = try await call(endpoint, with: body, returning: IgnoredResponse.self)
  }
}

private struct IgnoredResponse: Decodable {}

extension Decodable {
  init(fromGateway json: Data) throws(DeviceError) {
    do { self = try JSONDecoder().decode(Self.self, from: json) } catch { throw .malformedResponse }
  }
}

/// Reads the events of one stream as they arrive.
final class EventStreamReader {
  private let body: any EventStreamBody
  private var parser = ServerSentEventParser(sizeLimit: 16 << 20)

  init(_ body: any EventStreamBody) {
    self.body = body
  }

  /// Returns the next event, or nil at the end of the stream.
  func next() async throws -> ServerSentEvent? {
    while true {
      do { if let event = try parser.next() { return event } } catch { throw DeviceError.eventTooLarge }
      guard let bytes = try await body.read() else { return nil }
      parser.append(bytes)
    }
  }

  func close() {
    body.close()
  }
}
