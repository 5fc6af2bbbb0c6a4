/// A step of a task, for the app's log. See `SessionConfiguration.logHandler`.
///
/// An event never holds a request's header, a cookie, a credential, or a URL's user, password, query or fragment. Its
/// texts are single lines, in which control characters are escaped.
public struct LogEvent: Sendable, Equatable, CustomStringConvertible {
  /// How much an event matters. The levels are ordered, and `debug` is the lowest.
  public enum Level: Sendable, Comparable {
    /// A task has started, or the cache has answered it.
    case debug
    /// A task was redirected or challenged, has succeeded, or was cancelled.
    case info
    /// A request has failed, and will be sent again.
    case warning
    /// A task has failed.
    case error
  }

  /// What has happened. It is not an enum, because a later version may add kinds.
  public struct Kind: Sendable, Hashable, CustomStringConvertible {
    /// The task has started. This is its first event.
    public static let start = Kind(description: "start")
    /// The task follows a redirect.
    public static let redirect = Kind(description: "redirect")
    /// A server has asked for credentials.
    public static let challenge = Kind(description: "challenge")
    /// A request will be sent again.
    public static let retry = Kind(description: "retry")
    /// The body comes from the cache.
    public static let cache = Kind(description: "cache")
    /// The task has succeeded or failed. This is its last event.
    public static let end = Kind(description: "end")

    /// The kind's name, such as `redirect`.
    public let description: String
  }

  /// How much the event matters.
  public let level: Level
  /// What has happened.
  public let kind: Kind
  /// A number that the events of one task share, and that no other task of this process has.
  public let taskNumber: Int
  /// The scheme, host, port and path that the task is at. For a `StreamTask`, it is the host and port.
  public let url: String
  /// A sentence for a person. Its wording may change between versions.
  public let message: String

  /// The task's number and the message, as a line for a log.
  public var description: String { "task \(taskNumber): \(message)" }
}
