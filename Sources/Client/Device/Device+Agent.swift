package import FoundationEssentials
import SallyportDeviceCore
package import SallyportDeviceProtocol

// What the commands need to know of a device, beyond the public API.

extension Device {
  package var app: String? { snapshot.names?.app }
  package var gateways: [URL] { snapshot.gateways }
  package var certificateExpires: Date? { snapshot.certificateExpires }
  /// The name of the setting for which no saved key may open the store, as of the last contact with the gateway.
  package var passwordRequirement: String? { snapshot.passwordRequirement?.rawValue }

  /// Waits for the first attempt to reach the gateway, and throws unless the device is then authorised.
  package func authorize() async throws {
    try await mapDeviceError { [access] in try await access.runtime.authorize() }
  }

  /// Asks the gateway what the user may reach. This does not count as activity. Returns nil if the gateway is
  /// too old to say, and has sent its routes instead.
  package func permittedServers() async throws -> PermittedServers? {
    let body = try await access.gatewayClient.call(.routes, query: "\(PermittedServers.parameter)=true", body: nil)
    guard var list = try? JSONDecoder().decode(PermittedServers.self, from: body) else { return nil }
    list.signInHosts += gateways.compactMap { $0.host() }
    return list
  }
}
