import FoundationEssentials
import Glibc
import SallyportConfiguration

/// The places in the user's home that `agent install` uses.
struct UserFolders {
  let home: String
  /// The base for settings, as the XDG Base Directory Specification defines it.
  let config: String

  init() throws(CommandFailure) {
    guard let home = environmentValue("HOME"), home.hasPrefix("/") else {
      throw .usage("HOME does not name the user's home folder")
    }
    self.home = home
    config = environmentValue("XDG_CONFIG_HOME").flatMap { $0.hasPrefix("/") ? $0 : nil } ?? "\(home)/.config"
  }

  var settings: String { "\(config)/sallyport" }
  /// A symbolic link to the installed agent's store.
  var storeLink: String { "\(settings)/store" }
  var installedStore: String? { try? FileManager.default.destinationOfSymbolicLink(atPath: storeLink) }
  var usualStore: String { installedStore ?? "\(home)/.sallyport" }
}

/// Returns the absolute path without symbolic links, or `path` itself if there is no such file.
func realPath(of path: String) -> String {
  guard let resolved = realpath(path, nil) else { return path }
  defer { free(resolved) }
  return String(cString: resolved)
}

/// Replaces a file in one step and keeps its mode, or makes it and its folder for their owner alone. A symbolic link is
/// followed.
func replaceFile(at path: String, with bytes: some Sequence<UInt8>) throws(CommandFailure) {
  let target = realPath(of: path)
  var existing = stat()
  let exists = lstat(target, &existing) == 0
  guard !exists || existing.st_mode & S_IFMT != S_IFLNK else { throw .failed("\(path.quoted) is a link to nothing") }
  try makeFolder(of: target)
  var draft = Array("\(target).XXXXXX".utf8CString)
  let descriptor = mkstemp(&draft)
  guard descriptor >= 0 else { throw .failed("cannot write \(path.quoted): \(systemError)") }
  defer { close(descriptor) }
  if exists { fchmod(descriptor, existing.st_mode & 0o777) }
  guard write(bytes: Array(bytes), to: descriptor), fsync(descriptor) == 0, rename(draft, target) == 0 else {
    defer { unlink(draft) }
    throw .failed("cannot write \(path.quoted): \(systemError)")
  }
}

func replaceLink(at path: String, to target: String) throws(CommandFailure) {
  try makeFolder(of: path)
  unlink(path)
  guard symlink(target, path) == 0 else { throw .failed("cannot make the link \(path.quoted): \(systemError)") }
}

private func makeFolder(of file: String) throws(CommandFailure) {
  let folder = URL(filePath: file).deletingLastPathComponent()
  do {
    try FileManager.default.createDirectory(
      at: folder, withIntermediateDirectories: true, attributes: [.posixPermissions: 0o700])
  } catch {
    throw .failed("cannot make the folder of \(file.quoted): \(error)".printable)
  }
}
