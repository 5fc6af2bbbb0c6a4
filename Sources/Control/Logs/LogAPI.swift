import SallyportConfiguration
import SallyportDeviceProtocol
import SallyportPolicy
import SallyportProxy
import SallyportRegistry
import SallyportWire

/// The admin routes that ask a device for its log or for detail, and that download or delete an upload.
enum LogAPI {
  private struct DetailRequest: Decodable {
    /// In seconds. Zero turns detail off.
    let duration: Int
  }

  private struct DetailResponse: Encodable, Sendable {
    let device: String
    let detailUntil: Timestamp?
  }

  private static let noSuchLog = LocalRequestError(404, "There is no log with that id.")

  /// `POST /api/v1/devices/ID/log-request`.
  static func requestUpload(_ request: LocalRequest, from gateway: any RunningGateway) throws(LocalRequestError) {
    try order("device.log-request", by: request, in: gateway) { [actor = request.actor] transaction, device in
      LogEntry(try transaction.requestLog(of: device.id, by: actor), of: device, isReadable: true)
    }
  }

  /// `POST /api/v1/devices/ID/log-detail`.
  static func setDetail(_ request: LocalRequest, from gateway: any RunningGateway) throws(LocalRequestError) {
    let longest = try gateway.snapshot.registry().deviceLogs?.maxDetail
    request.read(DetailRequest.self) { body throws(LocalRequestError) in
      let duration = body.duration
      if let longest, !(0...longest).contains(duration) {
        throw LocalRequestError(
          400, "The duration must be from 0 to \(longest) seconds, which is registry.device_logs.max_detail.")
      }
      let action = duration == 0 ? "device.log-detail-off" : "device.log-detail"
      try order(action, by: request, in: gateway) { transaction, device in
        let period = duration == 0 ? nil : DetailPeriod(start: transaction.time, end: transaction.time + duration)
        try transaction.setLogDetail(period, of: device.id)
        return DetailResponse(device: device.id, detailUntil: period.map { Timestamp(unixTime: $0.end) })
      }
    }
  }

  /// `GET /api/v1/logs/ID`: what has arrived of an upload, as a file of plain text. It is sent once it is audited.
  static func download(_ request: LocalRequest, from gateway: any RunningGateway) throws(LocalRequestError) {
    let configuration = gateway.snapshot.configuration
    try gateway.registryWriter().read(for: request.loop, from: request.requester) {
      [id = request.segments[3], access = request.access] registry in
      let (log, device) = try find(id, in: registry)
      try LogAccess(access, under: configuration).checkReading(of: device, in: registry)
      guard log.state != .requested else { throw LocalRequestError(409, "The device has not begun that upload yet.") }
      return (number: log.number, device: device, text: try registry.contents(of: log).map(visible))
    } completion: { result in
      request.catchingErrors { () throws(LocalRequestError) in
        let (number, device, text) = try result.get()
        gateway.audit(
          "device.log-read", by: request.actor, subject: device.id,
          detail: "for \(device.user) with \(device.app), log \(number)"
        ) {
          request.respond(
            type: "text/plain; charset=us-ascii", body: text.span,
            headers: [("Content-Disposition", "attachment; filename=\"sallyport-\(number).log\"")])
        }
      }
    }
  }

  /// `DELETE /api/v1/logs/ID`: removes an upload, or withdraws the request for it.
  static func delete(_ request: LocalRequest, from gateway: any RunningGateway) throws(LocalRequestError) {
    try gateway.registryWriter().write(respondingTo: request, priority: .freeingRoom) {
      [id = request.segments[3], actor = request.actor] transaction in
      let (log, device) = try find(id, in: transaction)
      try transaction.remove([log])
      try transaction.audit(
        "device.log-delete", by: actor, subject: device.id,
        detail: "for \(device.user) with \(device.app), log \(log.number)")
      return LogEntry(log, of: device, isReadable: false)
    }
  }

  /// Checks, audits and saves an order to the device that the request's path names.
  private static func order<Value: Encodable & Sendable>(
    _ action: String, by request: LocalRequest, in gateway: any RunningGateway,
    _ save: @escaping @Sendable (RegistryTransaction, RegisteredDevice) throws -> Value
  ) throws(LocalRequestError) {
    let configuration = gateway.snapshot.configuration
    try gateway.registryWriter().write(respondingTo: request) {
      [id = request.segments[3], actor = request.actor, access = request.access] transaction in
      guard let device = try transaction.device(id) else { throw DeviceAPI.noSuchDevice }
      try LogAccess(access, under: configuration).checkOrder(to: device, in: transaction)
      try transaction.audit(action, by: actor, subject: id, detail: "of \(device.user)")
      return try save(transaction, device)
    }
  }

  private static func find(_ id: String, in registry: some RegistryReading) throws -> (UploadedLog, RegisteredDevice) {
    guard let number = Int(id), let log = try registry.uploadedLog(number: number),
      let device = try registry.device(log.device)
    else { throw noSuchLog }
    return (log, device)
  }

  /// Returns a byte of a log as it is sent. The library writes only lines of printable ASCII, and anything else that a
  /// device has sent could be a command to a terminal.
  private static func visible(_ byte: UInt8) -> UInt8 {
    byte == .lineFeed || (0x20...0x7E).contains(byte) ? byte : UInt8(ascii: "?")
  }
}
