import Glibc
import SallyportClient
import SallyportConfiguration

/// The systemd user unit that runs the agent whenever its user is logged in.
struct AgentUnit {
  static let name = "sallyport-agent.service"
  static let notRunning =
    "the installed agent is not running, and your programs use whoever has its port; `journalctl --user -u \(name)` says why"

  let path: String
  /// The link that `systemctl enable` would make. It is made here, since that command needs a running manager.
  private let link: String

  init(in folders: UserFolders) {
    path = "\(folders.config)/systemd/user/\(Self.name)"
    link = "\(folders.config)/systemd/user/default.target.wants/\(Self.name)"
  }

  var exists: Bool { access(path, F_OK) == 0 }

  /// Returns the unit's text. No argument or variable may hold a control character.
  /// - Parameters:
  ///   - program: The path of this binary.
  ///   - arguments: What follows it on the command line.
  ///   - store: The store's folder.
  ///   - variables: The agent's environment. Those without a value are left out.
  static func text(program: String, arguments: [String], store: String, variables: KeyValuePairs<String, String?>)
    -> String
  {
    // Variables are expanded in the arguments, but not in the program's path.
    let command = [quoted(program)] + arguments.map { quoted($0).replacing("$", with: "$$") }
    let environment = variables.compactMap { name, value in value.map { "Environment=\(quoted("\(name)=\($0)"))\n" } }
    return """
      # Written by `sallyport agent install`, which replaces it. `systemctl --user edit` keeps changes apart.
      [Unit]
      Description=Sallyport agent
      Documentation=man:sallyport(1)
      # A wipe removes this file, and so does a policy that demands the password.
      ConditionPathExists=\(store.replacing("%", with: "%%"))/saved-key

      [Service]
      Type=notify
      ExecStart=\(command.joined(separator: " "))
      \(environment.joined())Restart=on-failure
      RestartSec=3
      RestartPreventExitStatus=\(CommandFailure.usageStatus)
      NoNewPrivileges=yes
      LimitCORE=0

      [Install]
      WantedBy=default.target

      """
  }

  /// Writes, enables and restarts the unit. Returns false if no service manager runs for the user now.
  func install(_ text: String) throws(CommandFailure) -> Bool {
    try replaceFile(at: path, with: text.utf8)
    try replaceLink(at: link, to: path)
    guard Self.systemctl("daemon-reload").succeeded else { return false }
    let start = Self.systemctl("restart", Self.name)
    guard start.succeeded else {
      _ = Self.systemctl("stop", Self.name)
      throw .failed("the agent did not start; `journalctl --user -u \(Self.name)` says why")
    }
    return true
  }

  func uninstall() throws(CommandFailure) {
    _ = Self.systemctl("stop", Self.name)
    for file in [link, path] where unlink(file) != 0 && errno != ENOENT {
      throw .failed("cannot remove \(file.quoted): \(systemError)")
    }
    _ = Self.systemctl("daemon-reload")
  }

  private static func systemctl(_ words: String...) -> Subprocess.Outcome {
    Subprocess.run(["systemctl", "--user"] + words)
  }

  /// Quotes one word as systemd.syntax(7) says, with `%` kept from starting a specifier.
  private static func quoted(_ word: String) -> String {
    word.inDoubleQuotes.replacing("%", with: "%%")
  }
}

extension String {
  /// The text as one word of a file of systemd, ssh or git, which all escape these two characters alike.
  var inDoubleQuotes: String {
    "\"" + unicodeScalars.map { $0 == "\"" || $0 == "\\" ? "\\\($0)" : String($0) }.joined() + "\""
  }
}
