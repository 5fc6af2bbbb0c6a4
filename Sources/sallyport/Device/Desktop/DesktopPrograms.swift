import Glibc
import SallyportClient
import SallyportConfiguration
import SallyportWire

/// The user's own settings of ssh, git and the desktop's proxy. Each gets one entry that points at the agent, and can
/// lose just that entry again. The calls block.
struct DesktopPrograms {
  private static let proxySchema = "org.gnome.system.proxy"
  private static let sshComment = Array("# Sallyport's agent. Keep this last, so that it sees the hosts above.".utf8)
  private static let sshScope = Array("Match all".utf8)

  let folders: UserFolders

  private var sshConfig: String { "\(folders.home)/.ssh/config" }
  private var sshInclude: [UInt8] {
    Array("Include \(ClientSettings.sshFile(in: folders.settings).inDoubleQuotes)".utf8)
  }
  private var gitFile: String { ClientSettings.gitFile(in: folders.settings) }
  /// The file with the PAC address that was set and, on a second line, the one that it replaced.
  private var pacRecord: String { "\(folders.settings)/desktop-proxy" }

  /// Puts the `Include` last, where the user's own settings win and ssh knows the real name behind each alias.
  func addToSSH() throws(CommandFailure) {
    var lines = withoutSSHEntry(try sshLines())
    if lines.last?.isEmpty == true { lines.removeLast() }
    lines += [Self.sshComment[...], Self.sshScope[...], sshInclude[...], []]
    try replaceFile(at: sshConfig, with: lines.joined(separator: [.lineFeed]))
  }

  func removeFromSSH() throws(CommandFailure) {
    let lines = try sshLines()
    let kept = withoutSSHEntry(lines)
    if kept != lines { try replaceFile(at: sshConfig, with: kept.joined(separator: [.lineFeed])) }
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
    let replaced = replacedPACSetting
    guard mode.output.hasSuffix("'none'") || (mode.output.hasSuffix("'auto'") && replaced != nil) else {
      throw .failed("the desktop has a proxy setting already")
    }
    try replaceFile(at: pacRecord, with: "'\(pacURL)'\n\(replaced ?? pacSetting)".utf8)
    _ = proxySetting("set", "autoconfig-url", pacURL)
    _ = proxySetting("set", "mode", "auto")
    // gsettings succeeds even if it has nowhere to save.
    guard replacedPACSetting != nil else { throw .failed("the desktop did not keep its proxy setting") }
  }

  func removeFromDesktop() {
    if let replaced = replacedPACSetting {
      if proxySetting("get", "mode").output.hasSuffix("'auto'") { _ = proxySetting("reset", "mode") }
      _ = proxySetting("set", "autoconfig-url", replaced)
    }
    unlink(pacRecord)
  }

  /// The desktop's PAC address, in the quotes in which gsettings prints it after any warnings.
  private var pacSetting: String {
    String(proxySetting("get", "autoconfig-url").output.split(separator: "\n").last ?? "''")
  }

  /// The PAC address that the agent's has replaced, or nil if the desktop's is not the agent's.
  private var replacedPACSetting: String? {
    guard let record = try? readFile(at: pacRecord) else { return nil }
    let lines = String(decoding: record, as: UTF8.self).split(separator: "\n").map(String.init)
    return lines.first == pacSetting ? lines.last : nil
  }

  /// Returns the lines as bytes, so that those in any encoding are written back as they were.
  private func sshLines() throws(CommandFailure) -> [ArraySlice<UInt8>] {
    guard access(sshConfig, F_OK) == 0 else { return [[]] }
    do { return try readFile(at: sshConfig).split(separator: .lineFeed, omittingEmptySubsequences: false) } catch {
      throw .failed("cannot read \(sshConfig.quoted): \(error)")
    }
  }

  /// Removes the agent's lines. Its `Match all` stays if settings follow it, which would otherwise join the block above.
  private func withoutSSHEntry(_ lines: [ArraySlice<UInt8>]) -> [ArraySlice<UInt8>] {
    let texts = lines.map { $0.filter { $0 != .carriageReturn } }
    var removed = Set(texts.indices.filter { texts[$0] == sshInclude || texts[$0] == Self.sshComment })
    if let include = texts.firstIndex(of: sshInclude), include > 0, texts[include - 1] == Self.sshScope {
      let keywords = texts[(include + 1)...].compactMap { $0.split { $0.isBlank || $0 == UInt8(ascii: "=") }.first }
      let next = keywords.map { String(decoding: $0, as: UTF8.self).lowercased() }.first { !$0.hasPrefix("#") }
      if next == nil || next == "host" || next == "match" { removed.insert(include - 1) }
    }
    return lines.indices.filter { !removed.contains($0) }.map { lines[$0] }
  }

  private func gitConfig(_ words: String...) -> Subprocess.Outcome {
    Subprocess.run(["git", "config", "--global", "--fixed-value"] + words)
  }

  private func proxySetting(_ action: String, _ words: String...) -> Subprocess.Outcome {
    Subprocess.run(["gsettings", action, Self.proxySchema] + words)
  }
}
