import SallyportWire

/// How a response competes with others for the connection to the gateway (RFC 9218).
///
/// While that connection is the bottleneck, the gateway sends the more urgent response first. Less urgent ones keep a
/// small share, so they are slowed and not stopped.
public struct RequestPriority: Sendable, Hashable {
  /// Urgency 1, for what the user is waiting for.
  public static let high = RequestPriority(urgency: 1)
  /// Urgency 3, which a request without a priority has too.
  public static let normal = RequestPriority(urgency: 3)
  /// Urgency 5, for what the user may want soon.
  public static let low = RequestPriority(urgency: 5)
  /// Urgency 7, for what nobody is waiting for, such as a sync or an update.
  public static let background = RequestPriority(urgency: 7)

  fileprivate let priority: Priority

  /// Makes a priority.
  /// - Parameters:
  ///   - urgency: From 0, the most urgent, to 7. A number outside that range becomes the nearest one in it.
  ///   - isIncremental: Whether a part of the response is of use before the rest has come.
  public init(urgency: Int, isIncremental: Bool = false) {
    priority = Priority(urgency: urgency, isIncremental: isIncremental)
  }

  fileprivate init(_ priority: Priority) {
    self.priority = priority
  }

  /// The urgency, from 0, the most urgent, to 7.
  public var urgency: Int { Int(priority.urgency) }

  /// Whether the response shares the connection with others of its urgency. Those that are not incremental are sent one
  /// after another, in the order of their requests.
  public var isIncremental: Bool { priority.isIncremental }

  /// The same urgency for a response that is used as it arrives, such as a video.
  public var incremental: RequestPriority { RequestPriority(urgency: urgency, isIncremental: true) }
}

extension Request {
  /// The request's priority, which is its `Priority` header and so reaches the server too.
  ///
  /// It is nil if the header is missing or malformed. The gateway then treats the request as `.normal.incremental`.
  public var priority: RequestPriority? {
    get { headers["Priority"].flatMap { Priority(parsing: $0.utf8) }.map(RequestPriority.init) }
    set { headers["Priority"] = newValue?.priority.headerValue }
  }
}
