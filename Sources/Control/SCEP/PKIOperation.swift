import SallyportCrypto
import SallyportDeviceProtocol
import SallyportProxy
import SallyportWire

/// One SCEP message on its way to a reply: it is decrypted, decided in the registry, and answered with a signed CertRep.
///
/// A refusal is a CertRep too. HTTP's errors are for a message that can't be parsed, and for what may pass if the client
/// tries again later.
final class PKIOperation {
  /// A message that could be parsed, and that is refused before the registry is asked.
  private struct Refused: Error {
    let message: SCEPMessage
    let failure: SCEPFailure
  }

  private let request: LocalRequest
  private let address: IPAddress
  private let snapshot: ConfigurationSnapshot
  private let control: ControlPlane
  private let registryWriter: RegistryWriter
  private let credential: CertifiedKey
  private let limit: FailedActivationLimit
  private var place: RequesterShares.Lease?

  /// Throws if the client's address has failed too often.
  init(_ request: LocalRequest, from session: DeviceSession, credential: CertifiedKey) throws(LocalRequestError) {
    self.request = request
    self.credential = credential
    address = session.downstream.address
    snapshot = session.snapshot
    control = session.control
    registryWriter = try control.requiredRegistryWriter()
    limit = FailedActivationLimit(for: address, under: snapshot, in: control)
    try limit.check()
  }

  func start(with bytes: [UInt8]) {
    place = control.scepThread.share.lease(1, for: request.requester)
    guard place != nil else { return request.fail(with: .tooManySCEPMessages) }
    control.scepThread.run(for: request) { [limit, credential] in
      try limit.attempt { try Self.decrypt(bytes, with: credential) }
    } completion: { [self] result in
      switch result {
      case .success(let (message, content)): decide(content, in: message)
      case .failure(let refused as Refused): refuse(refused.message, with: refused.failure)
      case .failure(let error): fail(with: error)
      }
    }
  }

  private static func decrypt(_ bytes: [UInt8], with credential: CertifiedKey) throws -> (SCEPMessage, SCEPRequest) {
    let message: SCEPMessage
    do {
      message = try SCEPMessage(der: bytes)
    } catch {
      throw LocalRequestError(400, "This is not a SCEP message: \(error).")
    }
    do {
      return (message, try message.decrypt(with: credential))
    } catch {
      throw Refused(message: message, failure: error)
    }
  }

  private func decide(_ content: SCEPRequest, in message: SCEPMessage) {
    let enrolment = SCEPEnrolment(
      message: message, csr: content.csr, address: address, snapshot: snapshot, control: control)
    registryWriter.write(for: request.loop, from: request.requester) { [limit] transaction in
      try limit.attempt { try enrolment.perform(in: transaction) }
    } completion: { [self] result in
      switch result {
      case .success(let issued):
        reply { [credential] in
          let certificate = try Certificate.all(in: Array(issued.certificate.utf8))[0]
          return try message.reply(granting: content, with: certificate, from: credential)
        }
      case .failure(let error) where error.status == 403:
        refuse(message, with: SCEPFailure(.badRequest, error.message))
      case .failure(let error):
        fail(with: error)
      }
    }
  }

  private func refuse(_ message: SCEPMessage, with failure: SCEPFailure) {
    control.diagnostics.logRateLimited("a SCEP request from \(address) got \(failure.failInfo): \(failure.text)")
    reply { [credential] in try message.reply(refusingWith: failure, from: credential) }
  }

  private func reply(_ sign: @escaping @Sendable () throws -> [UInt8]) {
    control.scepThread.run(for: request, sign) { [self] result in
      switch result {
      case .success(let body): request.respond(type: "application/x-pki-message", body: body.span)
      case .failure(let error): fail(with: error)
      }
    }
  }

  private func fail(with error: any Error) {
    request.fail(with: error as? LocalRequestError ?? LocalRequestError(500, "There is no reply: \(error)."))
  }
}
