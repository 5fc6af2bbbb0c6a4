import SallyportConfiguration
package import SallyportProxy
package import SallyportRegistry
package import SallyportTransport
package import SallyportWire

/// The process as the admin and backend endpoints see it. It is used on the main loop only.
package protocol RunningGateway: AnyObject {
  var version: String { get }
  /// The address of the devices' listener.
  var address: SocketAddress { get }
  var startedAt: Instant { get }
  var startedAtUnixTime: Int { get }
  /// The main loop.
  var loop: EventLoop { get }
  var workers: Workers { get }
  var shared: SharedState { get }
  var control: ControlPlane { get }

  /// The configuration that is in force.
  var snapshot: ConfigurationSnapshot { get }
  /// The TLS settings of the admin and backend listeners, under that configuration.
  var serviceTLS: ServiceTLS { get }
  var reloads: ReloadHistory { get }
  var failedUpgrades: Int { get }
  var trafficSamples: [TrafficSample] { get }
  /// The number of records that the transaction log's destination could not take.
  var droppedLogLines: Int { get }
  var auditLog: any AuditLog { get }
  /// The number of lines that the audit log's destination could not take.
  var droppedAuditLines: Int { get }
  /// Whether it has been told to stop.
  var isStopping: Bool { get }
  /// Whether it is stopping, or has been replaced by an upgrade.
  var isDraining: Bool { get }

  /// Reads the configuration again, and puts it in force everywhere or nowhere.
  func reload(completion: @escaping (Result<ReloadReport, GatewayError>) -> Void)
  /// Starts a new process on the same sockets. The completion gets its process id once it serves.
  func upgrade(completion: @escaping (Result<Int32, GatewayError>) -> Void)
}

/// Why the gateway could not start, reload or upgrade.
package struct GatewayError: Error, CustomStringConvertible {
  package let description: String

  package init(description: String) {
    self.description = description
  }
}
