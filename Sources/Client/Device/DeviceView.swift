import FoundationEssentials
import SallyportPolicy

/// What `GET configuration` says.
struct DeviceView: Codable, Equatable, Sendable {
  struct App: Codable, Equatable {
    let config: AppSetting
    let servers: [AppConfiguration.Server]
  }

  let state: String
  let user: String
  let renewAfter: String
  let certificateExpires: String
  let gatewayAuthorities: [String]
  let idleLock: Int?
  let offlineLock: Int?
  let updateUrl: String?
  let groups: [String]?
  let app: App?
  let services: [AppConfiguration.ServiceProvider]?
  let blockedProtocols: [String]?
  let routes: [ClientRoutes.Entry]?

  var configuration: AppConfiguration? {
    app.map {
      AppConfiguration(
        groups: groups ?? [], servers: $0.servers, services: services ?? [], blockedProtocols: blockedProtocols ?? [],
        settings: $0.config)
    }
  }

  /// Nil if the gateway would refuse. One try is followed by the next only after a pause, since a clock that is far
  /// ahead would otherwise have the device renew without end.
  func renewalDate(afterTryAt last: Date) -> Date? {
    guard state == "active" else { return state == "expired" ? .distantPast : nil }
    let format = Date.ISO8601FormatStyle(includingFractionalSeconds: true)
    guard let due = try? format.parse(renewAfter), let expiry = try? format.parse(certificateExpires) else {
      return nil
    }
    return max(due, last + min(max(1, expiry.timeIntervalSince(due) / 4), 600))
  }
}
