import Glibc
import SallyportConfiguration

/// A file that is yet to be written.
struct NewFile {
  let name: String
  let purpose: String
  let text: String
  var isSecret = false
}

/// A folder in which new files are written, either all of them or none.
struct OutputFolder {
  let path: String

  func path(of name: String) -> String {
    path == "." ? name : path + (path.hasSuffix("/") ? "" : "/") + name
  }

  func create(_ files: [NewFile]) throws(CommandFailure) {
    var created: [String] = []
    do {
      for folder in pathAndAncestors { try Self.createIfMissing(folder, notingIn: &created) }
      for file in files { try Self.create(file, at: path(of: file.name), notingIn: &created) }
    } catch {
      for path in created.reversed() { remove(path) }
      throw error
    }
  }

  /// Each folder of the path, outermost first.
  private var pathAndAncestors: [String] {
    path.indices.dropFirst().filter { path[$0] == "/" }.map { String(path[..<$0]) } + [path]
  }

  private static func createIfMissing(_ folder: String, notingIn created: inout [String]) throws(CommandFailure) {
    guard access(folder, F_OK) != 0 else { return }
    guard mkdir(folder, 0o755) == 0 else { throw failure(creating: folder) }
    created.append(folder)
  }

  private static func create(_ file: NewFile, at path: String, notingIn created: inout [String]) throws(CommandFailure)
  {
    // O_EXCL also refuses a symbolic link, and a secret has its mode before it has content.
    let descriptor = open(path, O_WRONLY | O_CREAT | O_EXCL, file.isSecret ? 0o600 : 0o644)
    guard descriptor >= 0 else { throw failure(creating: path) }
    defer { close(descriptor) }
    created.append(path)
    guard write(file.text, to: descriptor), fsync(descriptor) == 0 else { throw failure(creating: path) }
  }

  private static func failure(creating path: String) -> CommandFailure {
    let exists = errno == EEXIST
    let reason = systemError
    return .failed(
      exists
        ? "\(path.quoted) already exists, so nothing was written; name another folder"
        : "cannot create \(path.quoted), so nothing was written: \(reason)")
  }
}
