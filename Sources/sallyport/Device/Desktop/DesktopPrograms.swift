import Glibc
import SallyportConfiguration
import SallyportWire

/// The user's own settings of ssh, git and the desktop's proxy. Each gets one entry that points at the agent, and can
/// lose just that entry again. The calls block.
struct DesktopPrograms {
  private static let proxySchema = "org.gnome.system.proxy"

  let folders: UserFolders

  private var sshConfig: String { "\(folders.home)/.ssh/config" }
  private var sshInclude: [UInt8] {
    Array("Include \(ClientSettings.sshFile(in: folders.settings).inDoubleQuotes)".utf8)
  }
  private var gitFile: String { ClientSettings.gitFile(in: folders.settings) }
  /// The file with the PAC address that was set, by which a later run knows that the desktop's setting is its own.
  private var pacRecord: String { "\(folders.settings)/desktop-proxy" }

  /// Puts the `Include` first, where no `Host` block limits it.
  func addToSSH() throws(CommandFailure) {
    let lines = try sshLines()
    guard !lines.contains(where: isSSHInclude) else { return }
    try replaceFile(at: sshConfig, with: ([sshInclude[...]] + lines).joined(separator: [.lineFeed]))
  }

  func removeFromSSH() throws(CommandFailure) {
    let lines = try sshLines()
    guard lines.contains(where: isSSHInclude) else { return }
    try replaceFile(at: sshConfig, with: lines.filter { !isSSHInclude($0) }.joined(separator: [.lineFeed]))
  }

  func addToGit() throws(CommandFailure) {
    let outcome = gitConfig("--replace-all", "include.path", gitFile, gitFile)
    guard outcome.succeeded else { throw .failed(outcome.output.printable) }
  }

  func removeFromGit() {
    _ = gitConfig("--unset-all", "include.path", gitFile)
  }

  /// Makes the PAC file the desktop's proxy setting, unless that is somebody else's.
  func addToDesktop(pacURL: String) throws(CommandFailure) {
    let mode = proxySetting("get", "mode")
    guard mode.succeeded else { throw .failed("the desktop has no GNOME proxy settings") }
    guard mode.output.hasSuffix("'none'") || hasOwnPAC else { throw .failed("the desktop has a proxy setting already") }
    try replaceFile(at: pacRecord, with: pacURL.utf8)
    _ = proxySetting("set", "autoconfig-url", pacURL)
    _ = proxySetting("set", "mode", "auto")
    // gsettings succeeds even if it has nowhere to save.
    guard hasOwnPAC else { throw .failed("the desktop did not keep its proxy setting") }
  }

  func removeFromDesktop() {
    if hasOwnPAC {
      if proxySetting("get", "mode").output.hasSuffix("'auto'") { _ = proxySetting("reset", "mode") }
      _ = proxySetting("reset", "autoconfig-url")
    }
    unlink(pacRecord)
  }

  private var hasOwnPAC: Bool {
    guard let recorded = try? readFile(at: pacRecord) else { return false }
    return proxySetting("get", "autoconfig-url").output.hasSuffix("'\(String(decoding: recorded, as: UTF8.self))'")
  }

  /// Returns the lines as bytes, so that those in any encoding are written back as they were.
  private func sshLines() throws(CommandFailure) -> [ArraySlice<UInt8>] {
    guard access(sshConfig, F_OK) == 0 else { return [[]] }
    do { return try readFile(at: sshConfig).split(separator: .lineFeed, omittingEmptySubsequences: false) } catch {
      throw .failed("cannot read \(sshConfig.quoted): \(error)")
    }
  }

  private func isSSHInclude(_ line: ArraySlice<UInt8>) -> Bool {
    line.filter { $0 != .carriageReturn } == sshInclude
  }

  private func gitConfig(_ words: String...) -> Subprocess.Outcome {
    Subprocess.run(["git", "config", "--global", "--fixed-value"] + words)
  }

  private func proxySetting(_ action: String, _ words: String...) -> Subprocess.Outcome {
    Subprocess.run(["gsettings", action, Self.proxySchema] + words)
  }
}
