import SallyportConfiguration
import SallyportMetrics
import SallyportPolicy
import SallyportProxy
import SallyportRegistry
import SallyportWire

// The rules for renewing a device's certificate, at `POST renew` or by SCEP.

extension Configuration.Registry {
  /// Throws unless a certificate with these dates may be renewed now.
  /// - Parameters:
  ///   - device: The device as the registry's cache has it.
  ///   - notBefore: The certificate's start, in seconds since 1970.
  ///   - notAfter: Its end.
  func checkRenewal(of device: RegisteredDevice, notBefore: Int, notAfter: Int) throws(LocalRequestError) {
    guard !device.isExported else {
      throw LocalRequestError(
        Termination(.unauthenticated, cause: "an exported identity ends with its certificate, so export another"))
    }
    // The grace limits both directions, so that a clock which is far behind renews nothing that ran out long ago.
    guard Instant.unixTime + grace >= notBefore else {
      throw LocalRequestError(503, "The certificate is not valid yet, so the gateway's clock is or was wrong.")
    }
    guard Instant.unixTime <= notAfter + grace else {
      throw LocalRequestError(
        Termination(.unauthenticated, cause: "the certificate expired too long ago, so activate again"))
    }
  }
}

extension RegistryTransaction {
  /// Throws unless the device is active, and otherwise audits its renewal. `source` completes "from ...".
  func admitRenewal(of device: RegisteredDevice, by authenticator: Authenticator, from source: String) throws {
    let status = authenticator.status(of: device, isUserDisabled: try isDisabled(device.user))
    if let rejection = Termination(status) { throw LocalRequestError(rejection) }
    try audit(
      "device.renew", by: "device", subject: device.id, detail: "for \(device.user) with \(device.app), from \(source)")
  }
}
