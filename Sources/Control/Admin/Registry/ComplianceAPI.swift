import SallyportDeviceProtocol
import SallyportPolicy
import SallyportProxy
import SallyportRegistry
import SallyportWire

/// A device in the compliance report.
struct ComplianceEntry: Encodable, Sendable {
  enum Status: String, CaseIterable, Encodable {
    case compliant, violating
    /// It runs our library, and has made no claims, as one that is too old can't.
    case unknown
    /// It runs none of our code, so no rule applies to it.
    case exempt
  }

  let id: String
  let user: String
  let name: String?
  let app: String
  let libraryVersion: String?
  let osId: String?
  let osVersion: String?
  let lastSeen: Timestamp?
  let state: String
  let status: Status
  let violations: [RuleViolation]

  init(_ device: RegisteredDevice, seen: Sighting?, under policy: CompliancePolicy) {
    id = device.id
    user = device.user
    name = device.name
    app = device.app
    libraryVersion = device.libraryVersion
    osId = device.claims?.osId
    osVersion = device.claims?.osVersion
    lastSeen = seen.map { Timestamp(unixTime: $0.time) }
    state = device.state.rawValue
    let isExempt = device.libraryVersion == nil && device.claims == nil
    let absence = policy.violation(afterAbsenceOf: Double(Instant.unixTime - (seen?.time ?? device.activated)))
    violations = isExempt ? [] : policy.violations(of: device) + [absence].compactMap(\.self)
    if isExempt {
      status = .exempt
    } else if !violations.isEmpty {
      status = .violating
    } else {
      status = device.claims == nil ? .unknown : .compliant
    }
  }
}

/// `GET /api/v1/compliance`: the devices, with the rules that each breaks.
enum ComplianceAPI {
  private struct Report: Encodable, Sendable {
    /// The action of each rule that is set, by the rule's name.
    let rules: [String: RuleAction]
    var devices: [ComplianceEntry] = []
    var next: String?
  }

  private static let batchSize = 1000
  /// The most batches that one request looks through for a page, since other jobs wait for the registry meanwhile.
  private static let batchLimit = 5

  static func list(_ request: LocalRequest, from gateway: any RunningGateway) throws(LocalRequestError) {
    let user = request.parameter("user")
    let app = request.parameter("app")
    let page = try request.pageRequest()
    let names = ComplianceEntry.Status.allCases.map(\.rawValue).joined(separator: ", ")
    let status = try request.parameter("status", "one of \(names)", parse: ComplianceEntry.Status.init)
    let policy = gateway.snapshot.compliancePolicy
    let sightings = gateway.control.sightings
    try gateway.registryWriter().read(respondingTo: request) { registry in
      var report = Report(rules: Dictionary(uniqueKeysWithValues: policy.rules.map { ($0.name.rawValue, $0.action) }))
      report.next = page.after
      for _ in 0..<batchLimit {
        let batch = PageRequest(after: report.next, limit: batchSize)
        let devices = try registry.devices(user: user, app: app, state: nil, page: batch)
        let seen = try sightings.all(of: devices.map(\.id), in: registry)
        for device in devices {
          report.next = device.id
          let entry = ComplianceEntry(device, seen: seen[device.id], under: policy)
          if device.wipe != .confirmed, status ?? entry.status == entry.status { report.devices.append(entry) }
          if report.devices.count == page.limit { return report }
        }
        guard devices.count == batchSize else {
          report.next = nil
          break
        }
      }
      return report
    }
  }
}
