import SallyportConfiguration
import SallyportDeviceProtocol
import SallyportPolicy
import SallyportProxy
import SallyportRegistry
import SallyportWire

/// An upload of a device's log, as the API shows it.
struct LogEntry: Encodable, Sendable {
  let id: String
  let device: String
  let user: String?
  let app: String?
  let state: String
  let requestedBy: String?
  let time: Timestamp
  let size: Int?
  let received: Int
  /// Whether the caller may download it.
  let isReadable: Bool

  init(_ log: UploadedLog, of owner: RegisteredDevice?, isReadable: Bool) {
    id = "\(log.number)"
    device = log.device
    user = owner?.user
    app = owner?.app
    state = log.state.rawValue
    requestedBy = log.requestedBy
    time = Timestamp(unixTime: log.time)
    size = log.size
    received = log.received
    self.isReadable = isReadable && log.state != .requested
  }
}

/// `GET /api/v1/logs`: a page of uploads, newest first.
struct LogList: Encodable, Sendable {
  /// A device that the filter names, and what the caller can ask of it.
  private struct Source: Encodable, Sendable {
    let id: String
    let user: String
    let name: String?
    let app: String
    let detailUntil: Timestamp?
    /// Why the caller can't ask it for its log or for detail.
    let refusal: String?
  }

  private let logs: [LogEntry]
  private let next: String?
  private let devices: [Source]
  /// The longest time for detail, in seconds. It is nil while logs are off.
  private let maxDetail: Int?

  static func serve(_ request: LocalRequest, from gateway: any RunningGateway) throws(LocalRequestError) {
    let limit = try request.pageRequest().limit
    let before = try request.number("after") ?? .max
    let user = request.parameter("user")
    let device = request.parameter("device")
    let cache = gateway.control.registryCache
    let configuration = gateway.snapshot.configuration
    try gateway.registryWriter().read(respondingTo: request) { [access = request.access] registry in
      let named: [String]? =
        user.map { cache.deviceIDs(of: $0).filter { device == nil || $0 == device } } ?? device.map { [$0] }
      let owners: [String?] = named ?? [nil]
      let logs = try owners.flatMap { try registry.uploadedLogs(of: $0, before: before, limit: limit) }
      let page = logs.sorted { $0.number > $1.number }.prefix(limit)
      let logAccess = LogAccess(access, under: configuration)
      let maxDetail = configuration.registry?.deviceLogs?.maxDetail
      let devices = (named ?? []).sorted().compactMap { cache.device($0)?.device }.filter { $0.wipe == .none }
      return try LogList(
        logs: entries(of: page, for: logAccess, in: registry, cache: cache),
        next: page.count == limit ? page.last.map { "\($0.number)" } : nil,
        devices: devices.map { try source($0, for: logAccess, in: registry, maxDetail: maxDetail ?? 0) },
        maxDetail: maxDetail)
    }
  }

  private static func entries(
    of logs: some Sequence<UploadedLog>, for access: LogAccess, in registry: Registry, cache: RegistryCache
  ) throws -> [LogEntry] {
    var isReadable: [String: Bool] = [:]
    return try logs.map { log in
      let owner = cache.device(log.device)?.device
      if let owner, isReadable[owner.id] == nil {
        isReadable[owner.id] = try LogAccess.refusal { try access.checkReading(of: owner, in: registry) } == nil
      }
      return LogEntry(log, of: owner, isReadable: isReadable[log.device] == true)
    }
  }

  private static func source(_ device: RegisteredDevice, for access: LogAccess, in registry: Registry, maxDetail: Int)
    throws -> Source
  {
    let detailEnd = device.logOrders.detail?.end(lastingAtMost: maxDetail, at: Double(Instant.unixTime))
    return Source(
      id: device.id, user: device.user, name: device.name, app: device.app,
      detailUntil: detailEnd.map { Timestamp(unixTime: Int($0)) },
      refusal: try LogAccess.refusal { try access.checkOrder(to: device, in: registry) })
  }
}
