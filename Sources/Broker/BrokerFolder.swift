import FoundationEssentials
import Glibc
import SallyportTransport

/// The broker's folder, open, and known to be closed to other users.
///
/// It holds a socket `INSTANCE` for each running app, and an empty file `INSTANCE.ROLE` for each role of that app.
final class BrokerFolder: Sendable {
  /// The path as it was given, for messages.
  let path: String
  private let descriptor: Int32

  /// Opens the folder, and makes it if there is none.
  init(at path: String) throws(BrokerError) {
    self.path = path
    mkdir(path, 0o700)
    let opened = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)
    guard opened >= 0 else { throw .unusable("cannot open the broker's folder \(path): \(SystemError.last)") }
    descriptor = opened
    var status = stat()
    guard fstat(descriptor, &status) == 0, status.st_uid == geteuid(), status.st_mode & 0o077 == 0 else {
      throw .unusable("the broker's folder \(path) must belong to this user, and have the mode 700")
    }
  }

  deinit {
    close(descriptor)
  }

  var names: [String] { (try? FileManager.default.contentsOfDirectory(atPath: path(of: ""))) ?? [] }

  /// Whether the folder has been deleted, as at the end of the user's last login session.
  var isRemoved: Bool {
    var status = stat()
    return fstat(descriptor, &status) != 0 || status.st_nlink == 0
  }

  /// Returns a path that leads through the descriptor. It therefore names the folder that was checked, and is always
  /// short enough for a socket's address.
  func path(of name: String) -> String { "/proc/self/fd/\(descriptor)/\(name)" }

  func addEmptyFile(_ name: String) throws(SystemError) {
    close(try SystemError.check(openat(descriptor, name, O_WRONLY | O_CREAT | O_CLOEXEC, 0o600)))
  }

  func remove(_ name: String) {
    unlinkat(descriptor, name, 0)
  }

  /// Listens under a name. The name appears only once connections are taken, since `removeLeftovers` would remove it.
  func listen(as name: String) throws(SystemError) -> UnixSocket {
    let draft = ".\(name)"
    defer { remove(draft) }
    let socket = try UnixSocket(listeningAt: path(of: draft))
    try SystemError.check(renameat(descriptor, draft, descriptor, name))
    return socket
  }

  /// Connects to an instance. Returns nil if its process has ended.
  func connect(to instance: String) throws(SystemError) -> UnixSocket? {
    do { return try UnixSocket(connectingTo: path(of: instance)) } catch {
      guard error.code == ECONNREFUSED || error.code == ENOENT else { throw error }
      return nil
    }
  }

  /// Removes the files of processes that have ended.
  func removeLeftovers() {
    let byInstance = Dictionary(grouping: names) { String($0.prefix { $0 != "." }) }
    for (instance, files) in byInstance where !instance.isEmpty {
      guard case .success(nil) = Result(catching: { try connect(to: instance) }) else { continue }
      files.forEach(remove)
    }
  }
}
