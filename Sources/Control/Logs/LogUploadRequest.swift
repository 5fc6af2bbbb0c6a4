import FoundationEssentials
import SallyportConfiguration
import SallyportCrypto
import SallyportDeviceProtocol
import SallyportMetrics
import SallyportPolicy
import SallyportProxy
import SallyportRegistry
import SallyportTransport
import SallyportWire

/// A device's request to one of the endpoints under `logs/`.
///
/// A device that is shut out may upload, since that is when its log is wanted most. One that is wiped may not, nor one
/// whose certificate is past renewal.
struct LogUploadRequest {
  /// The size of a part's body: Base64 takes a third more, and JSON may escape each of its slashes.
  private static let partBodyLimit = 3 * LogPartRequest.partSize

  private let request: LocalRequest
  private let control: ControlPlane
  private let registryWriter: RegistryWriter
  private let settings: Configuration.DeviceLogs
  private let device: String

  init(_ request: LocalRequest, from session: DeviceSession) throws(LocalRequestError) {
    let registry = try session.snapshot.registry()
    guard let certificate = session.downstream.deviceCertificate,
      Instant.unixTime <= certificate.notAfter + registry.grace
    else {
      throw LocalRequestError(Termination(.unauthenticated, cause: "it needs the certificate of an activated device"))
    }
    let status: DeviceStatus
    do { status = try session.snapshot.authenticator.device(certificate.id, from: certificate.authority).status } catch
    {
      throw LocalRequestError(error)
    }
    if status == .wiped, let rejection = Termination(status) { throw LocalRequestError(rejection) }
    guard let settings = registry.deviceLogs else { throw .logsAreOff }
    self.request = request
    self.settings = settings
    control = session.control
    registryWriter = try control.requiredRegistryWriter()
    device = certificate.id
  }

  func serve(_ endpoint: LogEndpoint) {
    switch endpoint {
    case .begin: request.read(BeginLogRequest.self, then: begin)
    case .part: request.read(LogPartRequest.self, upTo: Self.partBodyLimit, then: save)
    case .cancel: request.read(CancelLogRequest.self, then: cancel)
    }
  }

  private func begin(_ body: BeginLogRequest) throws(LocalRequestError) {
    let name = try Self.name(body.id)
    guard (0...settings.size).contains(body.size) else {
      throw LocalRequestError(body.size < 0 ? 400 : 413, "A log may have from 0 to \(settings.size) bytes.")
    }
    try control.rateLimits.admitLogUpload(by: device)
    let quota = LogQuota(perDevice: settings.perDevice, total: settings.totalSize)
    registryWriter.write(respondingTo: request) { [device] transaction in
      if let log = try transaction.uploadedLog(of: device, named: name), log.state != .requested {
        guard log.size == body.size else { throw LocalRequestError(409, "That upload has begun with another size.") }
        return LogOffsetResponse(received: log.received)
      }
      guard body.isResuming != true else { throw LocalRequestError.noSuchUpload }
      try transaction.beginLog(of: device, named: name, size: body.size, within: quota)
      return LogOffsetResponse(received: 0)
    }
  }

  /// Saves a part. Parts have a fixed size, so the limit on beginning uploads also limits these writes.
  private func save(_ part: LogPartRequest) throws(LocalRequestError) {
    let name = try Self.name(part.id)
    registryWriter.read(respondingTo: request) { [device, health = registryWriter.health] registry in
      guard let log = try registry.uploadedLog(of: device, named: name), let size = log.size else {
        throw LocalRequestError.noSuchUpload
      }
      guard part.offset == log.received, log.state == .partial else { return LogOffsetResponse(received: log.received) }
      let expected = min(LogPartRequest.partSize, size - log.received)
      guard part.data.count == expected else { throw LocalRequestError(400, "That part must have \(expected) bytes.") }
      guard let longer = try health.monitorWrite(.ordinary, { try registry.append(Array(part.data), to: log) }) else {
        throw LocalRequestError.noSuchUpload
      }
      return LogOffsetResponse(received: longer.received)
    }
  }

  /// Removes an unfinished upload. A device can't take back one that is complete.
  private func cancel(_ body: CancelLogRequest) throws(LocalRequestError) {
    let name = try Self.name(body.id)
    try control.rateLimits.admitLogUpload(by: device)
    registryWriter.write(respondingTo: request) { [device] transaction in
      guard let log = try transaction.uploadedLog(of: device, named: name) else {
        return LogOffsetResponse(received: 0)
      }
      guard log.state != .complete else { return LogOffsetResponse(received: log.received) }
      try transaction.remove([log])
      // The administrator who asked for it would otherwise not learn where it went.
      if log.requestedBy != nil, let row = try transaction.device(device) {
        try transaction.audit(
          "device.log-cancel", by: "device", subject: device,
          detail: "for \(row.user) with \(row.app), log \(log.number)")
      }
      return LogOffsetResponse(received: 0)
    }
  }

  private static func name(_ id: String) throws(LocalRequestError) -> String {
    try id.printable("id", upTo: 64)
  }
}

extension LocalRequestError {
  static var logsAreOff: LocalRequestError {
    LocalRequestError(409, "The gateway takes no logs, because registry.device_logs is off.")
  }

  fileprivate static var noSuchUpload: LocalRequestError {
    LocalRequestError(404, "That upload has not begun, or has been removed.")
  }
}

extension LogPolicy {
  /// Makes the policy for a device's view. It is nil if logs are off, or the device is wiped.
  init?(for device: RegisteredDevice, under settings: Configuration.DeviceLogs?) {
    guard let settings, device.wipe == .none else { return nil }
    self.init(size: settings.size, maxDetail: settings.maxDetail, orders: device.logOrders)
  }
}
