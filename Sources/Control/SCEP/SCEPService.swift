import SallyportConfiguration
import SallyportCrypto
import SallyportProxy
import SallyportWire

/// The router for `/scep` on the devices' listener (RFC 8894 §4). Its requests leave no task record.
enum SCEPService {
  /// RFC 8894 has no `SHA-384`, but strongSwan 5.9.8 uses AES only with a server that lists it.
  private static let capabilities = [
    "AES", "DES3", "POSTPKIOperation", "Renewal", "SCEPStandard", "SHA-1", "SHA-256", "SHA-384", "SHA-512",
  ]
  /// The most bytes of a message. Those of real clients have 2 to 5 KiB.
  private static let messageSizeLimit = 32 << 10

  /// Serves a request, and logs it if it fails.
  static func serve(_ unlogged: LocalRequest, from session: DeviceSession) {
    var request = unlogged
    request.onFailure = { [diagnostics = session.control.diagnostics, address = session.downstream.address] in
      diagnostics.logRateLimited("a SCEP request from \(address) got \($0.status): \($0.message)")
    }
    request.catchingErrors { () throws(LocalRequestError) in try route(request, from: session) }
  }

  private static func route(_ request: LocalRequest, from session: DeviceSession) throws(LocalRequestError) {
    let settings = try session.snapshot.registry()
    guard let credential = settings.scepCredential else { throw LocalRequestError(404, "SCEP is off.") }
    guard request.method == .get || request.method == .head || request.method == .post else {
      throw LocalRequestError(405, "This path takes GET, HEAD, POST.", header: ("Allow", "GET, HEAD, POST"))
    }
    switch request.parameter("operation") {
    case "GetCACaps":
      let text = capabilities.joined(separator: "\n") + "\n"
      request.respond(type: "text/plain", body: text.utf8Span.span)
    case "GetCACert":
      try send(settings.scepChain, respondingTo: request)
    case "PKIOperation":
      // A web page could otherwise use up the failed activations of its visitor's address.
      try request.refuseWebPages()
      let operation = try PKIOperation(request, from: session, credential: credential)
      if request.method == .post { return request.readBytes(upTo: messageSizeLimit, then: operation.start) }
      operation.start(with: try message(inQueryOf: request))
    default:
      throw LocalRequestError(400, "The operation must be GetCACaps, GetCACert or PKIOperation.")
    }
  }

  /// Sends the SCEP certificate, with its issuers if it has any (RFC 8894 §4.2.1).
  private static func send(_ chain: [Certificate], respondingTo request: LocalRequest) throws(LocalRequestError) {
    let isAlone = chain.count == 1
    guard let body = try? isAlone ? chain[0].der() : chain.pkcs7() else {
      throw LocalRequestError(500, "The certificates can't be encoded.")
    }
    request.respond(type: isAlone ? "application/x-x509-ca-cert" : "application/x-x509-ca-ra-cert", body: body.span)
  }

  private static func message(inQueryOf request: LocalRequest) throws(LocalRequestError) -> [UInt8] {
    // Clients break the Base64 into lines, and some don't escape its plus signs, which then read as spaces.
    let base64 = (request.parameter("message") ?? "").utf8.filter { $0 != .lineFeed && $0 != .carriageReturn }
      .map { $0 == .space ? UInt8(ascii: "+") : $0 }
    guard let message = Base64.decode(base64.span) else { throw LocalRequestError(400, "The message must be Base64.") }
    guard message.count <= messageSizeLimit else {
      throw LocalRequestError(414, "The message is larger than \(messageSizeLimit >> 10) KiB.")
    }
    return message
  }
}
