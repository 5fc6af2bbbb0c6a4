import FoundationEssentials
import Glibc
import SallyportCrypto
import SallyportTransport

/// The meeting point of one user's apps on one machine: it says which apps are running in which roles, and connects them.
///
/// It is a folder that only the user can enter, and no process of its own. So there is nothing to install or to restart,
/// no app depends on a third, and no third sees their data. Both ends of each connection ask the kernel whose the other is.
package struct Broker: Sendable {
  /// Something that an app does for others, by which they find it. A role is only a hint of where to connect.
  package enum Role: Hashable, Sendable {
    case voucher
    case delegate(app: String)
    /// An app that wants to hear when a delegate is unlocked or locked.
    case follower(ofDelegate: String)
    /// The app is nil until its store has been unlocked, since the store holds its id.
    case provider(service: String, version: String?, app: String?)

    /// The end of the name of the role's file. It is a digest, since ids may hold any character.
    var fileSuffix: String {
      let words: [String] =
        switch self {
        case .voucher: ["voucher"]
        case .delegate(let app): ["delegate", app]
        case .follower(let delegate): ["follower", delegate]
        case .provider(let service, let version, let app): ["provider", service, version ?? "", app ?? ""]
        }
      return "." + derivedText(count: 24, from: words.joined(separator: "\n"))
    }
  }

  package let directory: String

  package init(directory: String) {
    self.directory = directory
  }

  /// The broker of the user who runs this process.
  package static var forCurrentUser: Broker {
    let user = geteuid()
    if let runtime = ProcessInfo.processInfo.environment["XDG_RUNTIME_DIR"], runtime.hasPrefix("/") {
      return Broker(directory: "\(runtime)/sallyport-broker")
    }
    // A program that cron or su has started lacks the variable, and should still find the apps of the user's session.
    let hasSession = access("/run/user/\(user)", W_OK) == 0
    return Broker(directory: hasSession ? "/run/user/\(user)/sallyport-broker" : "/tmp/sallyport-broker-\(user)")
  }

  /// Whether an app other than that instance is running. It doesn't make the folder.
  package func hasApps(besides own: String?) -> Bool {
    let names = (try? FileManager.default.contentsOfDirectory(atPath: directory)) ?? []
    return names.contains { !$0.contains(".") && $0 != own && isRunning($0) }
  }

  /// Returns the instances that have a role. The process of one may have ended.
  package func instances(of role: Role) throws(BrokerError) -> [String] {
    let suffix = role.fileSuffix
    return try BrokerFolder(at: directory).names.filter { $0.hasSuffix(suffix) }.map {
      String($0.dropLast(suffix.count))
    }
  }

  /// Whether a running app has the role.
  package func hasInstance(of role: Role) -> Bool {
    (try? instances(of: role))?.contains(where: isRunning) == true
  }

  /// Connects to an instance without waiting. Returns nil if its process has ended.
  package func connect(to instance: String, timeout: Duration) throws(BrokerError) -> BrokerConnection? {
    let folder = try BrokerFolder(at: directory)
    let socket: UnixSocket?
    do { socket = try folder.connect(to: instance) } catch {
      throw error.code == EAGAIN ? .busy : .unusable("cannot connect to an app in \(directory): \(error)")
    }
    guard let socket else { return nil }
    return try BrokerConnection(socket, timeout: timeout)
  }

  private func isRunning(_ instance: String) -> Bool {
    do throws(BrokerError) { return try connect(to: instance, timeout: .zero) != nil } catch { return error == .busy }
  }
}
