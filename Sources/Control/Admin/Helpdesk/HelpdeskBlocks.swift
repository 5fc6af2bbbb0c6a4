import SallyportConfiguration
import SallyportPolicy
import SallyportProxy
import SallyportRegistry

/// The helpdesk's side of the routes that give orders to devices. It may only block, and no protected user's device.
///
/// A block takes effect before it is saved, so the check is a read of its own that comes first.
enum HelpdeskBlocks {
  /// `POST /api/v1/devices/ID/block`.
  static func blockOne(_ request: LocalRequest, from gateway: any RunningGateway) throws(LocalRequestError) {
    try serveForDevice(request, from: gateway, with: DeviceAPI.act)
  }

  /// `POST /api/v1/devices/ID/machine/block`.
  static func blockMachine(_ request: LocalRequest, from gateway: any RunningGateway) throws(LocalRequestError) {
    try serveForDevice(request, from: gateway, with: DeviceAPI.actOnMachine)
  }

  /// `POST /api/v1/users/NAME/devices/block`.
  static func blockAll(_ request: LocalRequest, from gateway: any RunningGateway) throws(LocalRequestError) {
    let name = try request.userName()
    try serve(request, from: gateway, with: UserAPI.actOnDevices) { _ in (name, []) }
  }

  /// Serves a request whose path names a device.
  private static func serveForDevice(
    _ request: LocalRequest, from gateway: any RunningGateway, with handler: @escaping AdminRoute.Handler
  ) throws(LocalRequestError) {
    let id = request.segments[3]
    try serve(request, from: gateway, with: handler) { registry in
      try registry.device(id).map { ($0.user, $0.groups) }
    }
  }

  /// Passes the request to `handler` if it is a block, and the owner of what it blocks is not protected.
  private static func serve(
    _ request: LocalRequest, from gateway: any RunningGateway, with handler: @escaping AdminRoute.Handler,
    owner: @escaping @Sendable (Registry) throws -> (name: String, ownGroups: [String])?
  ) throws(LocalRequestError) {
    guard request.segments.last == RegisteredDevice.Action.block.rawValue else { throw .notForHelpdesk }
    let configuration = gateway.snapshot.configuration
    try gateway.registryWriter().read(for: request.loop, from: request.requester) { registry in
      guard let (name, ownGroups) = try owner(registry) else { throw DeviceAPI.noSuchDevice }
      try ProtectedUsers(under: configuration).checkReach(of: name, ownGroups: ownGroups, in: registry)
    } completion: { result in
      request.catchingErrors { () throws(LocalRequestError) in
        try result.get()
        try handler(request, gateway)
      }
    }
  }
}

extension LocalRequestError {
  static var notForHelpdesk: LocalRequestError {
    LocalRequestError(
      403, "The helpdesk may only look, block devices, ask for logs and issue access keys, so this needs full access.")
  }
}
