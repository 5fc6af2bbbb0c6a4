import SallyportConfiguration
import SallyportCrypto
import SallyportDeviceProtocol
import SallyportMetrics
import SallyportPolicy
import SallyportProxy
import SallyportRegistry
import SallyportWire

/// A decrypted SCEP request, which activates a device or renews the certificate that has signed it.
struct SCEPEnrolment: Sendable {
  /// The device whose certificate has signed the message, and the CA that issued that.
  private struct Signer {
    let id: String
    let authority: Certificate
    let authorityKey: Digest
  }

  let message: SCEPMessage
  let csr: CertificateRequest
  let address: IPAddress
  let snapshot: ConfigurationSnapshot
  let control: ControlPlane

  func perform(in transaction: RegistryTransaction) throws -> EnrolmentResponse {
    let accessKey = SingleUseKey(typed: csr.challengePassword ?? "")
    // Apple's systems and others renew with a PKCSReq, which may repeat the challenge that they first used.
    if let signer = try signingDevice(),
      try message.type == .renewalReq || !activatesAnotherDevice(accessKey, than: signer.id, in: transaction)
    {
      return try renew(signer, in: transaction)
    }
    guard message.type == .pkcsReq else {
      throw LocalRequestError(403, "A RenewalReq must be signed with a device's certificate from this gateway.")
    }
    let activation = Activation(
      accessKey: accessKey, csr: csr, claims: nil, address: address, snapshot: snapshot, control: control)
    return try activation.perform(in: transaction)
  }

  private func signingDevice() throws -> Signer? {
    guard message.signer.hasClientAuthUsage, let id = message.signer.userName,
      let authority = try snapshot.registry().authorities.first(where: message.signer.isSigned),
      let authorityKey = authority.publicKeyDigest
    else { return nil }
    return Signer(id: id, authority: authority, authorityKey: authorityKey)
  }

  /// Whether the challenge is a new access key, or one whose activation this request repeats.
  private func activatesAnotherDevice(_ secret: SingleUseKey, than id: String, in transaction: RegistryTransaction)
    throws -> Bool
  {
    guard let key = try transaction.accessKey(secret), key.device != id else { return false }
    return try key.state(at: transaction.time) == .unused || key.device == Activation.deviceID(for: key, and: csr)
  }

  private func renew(_ signer: Signer, in transaction: RegistryTransaction) throws -> EnrolmentResponse {
    let settings = try snapshot.registry()
    let cached = try activeDevice(signer, at: transaction.time)
    try settings.checkRenewal(of: cached, notBefore: message.signer.notBefore, notAfter: message.signer.expiry)
    try control.rateLimits.admitWrite(by: signer.id)
    guard let device = try transaction.device(signer.id) else {
      throw LocalRequestError(403, "The registry has no such device.")
    }
    try transaction.admitRenewal(of: device, by: snapshot.authenticator, from: "\(address), by SCEP")
    return try transaction.certify(device, for: csr, by: settings.authority, lifetime: settings.scepLifetime)
  }

  /// Checks the signer's certificate as a TLS handshake and a request would, apart from its own dates.
  private func activeDevice(_ signer: Signer, at now: Int) throws(LocalRequestError) -> RegisteredDevice {
    do throws(Termination) {
      guard now < signer.authority.expiry,
        snapshot.configuration.revocations.accepts([message.signer, signer.authority], atUnixTime: now)
      else { throw Termination(.unauthenticated, cause: "the certificate is revoked, or its CA no longer counts") }
      let authenticated = try snapshot.authenticator.device(signer.id, from: signer.authorityKey)
      // The cache also has the orders that are in force and not yet in the device's row.
      if let rejection = Termination(authenticated.status) { throw rejection }
      return authenticated.device
    } catch {
      throw LocalRequestError(error)
    }
  }
}
