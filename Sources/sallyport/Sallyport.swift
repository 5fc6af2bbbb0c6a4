import SallyportConfiguration

/// The program's entry point, which finds the command that was asked for and runs it.
@main
enum Sallyport {
  static let version = "0.2.0"

  static let commands: [Command] = [
    .initialize,
    .serve,
    .check,
    .importSquid,
    .schema,
    .explain,
    .whoCan,
    .reload,
    .upgrade,
    .tail,
    .pac,
    .profileApple,
    .profileAppleDeclaration,
    .profileChrome,
    .profileFirefox,
    .terminationCA,
    .tokenNew,
    .accessKeyNew,
    .accessKeyList,
    .accessKeyRevoke,
    .deviceList,
    .deviceBlock,
    .deviceUnblock,
    .deviceLock,
    .deviceUnlockKey, .deviceExpirePassword,
    .deviceWipe,
    .deviceExport,
    .compliance,
    .deviceLogList,
    .deviceLogRequest,
    .deviceLogDetail,
    .deviceLogGet,
    .deviceLogDelete,
    .userAdd,
    .userList,
    .userShow,
    .userGroups,
    .userUntil,
    .userRename,
    .userDisable,
    .userEnable,
    .userDelete,
    .userSync,
    .groupList,
    .groupUntil,
    .directorySync,
    .report,
    .audit,
    .backup,
    .restore,
    .migrate,
    .login,
    .activate,
    .unlock,
    .deactivate,
    .delegate,
    .fetch,
    .status,
    .localBlockAdd,
    .localBlockRemove,
    .localBlockList,
    .agent,
    .agentInstall,
    .agentUninstall,
    .tunnel,
    .diagnose,
    .logShow,
    .logUpload,
    .logDetail,
    .listen,
    .serviceList,
    .serviceCall,
    .serviceProvide,
    .storeInit,
    .storeList,
    .storeCat,
    .storePut,
    .storeRemove,
    .storePassword,
    .manual,
    .completions,
  ]

  static func main() {
    do {
      try run(Array(CommandLine.arguments.dropFirst()))
      endProcess(status: 0)
    } catch {
      error.exit()
    }
  }

  private static func run(_ words: [String]) throws(CommandFailure) {
    // The longest name wins, since `agent` begins `agent install`.
    if let command = commands.filter({ words.starts(with: $0.words) }).max(by: { $0.words.count < $1.words.count }) {
      let rest = words.dropFirst(command.words.count)
      if rest.prefix(while: { $0 != "--" }).contains(where: isHelpFlag) { return try Terminal.print(command.help) }
      return try command.run(Arguments(rest, for: command))
    }
    switch words.first {
    case nil: throw CommandFailure(status: CommandFailure.usageStatus, message: overview)
    case "--version": try Terminal.print(versionLine)
    case "help": try run(words.dropFirst().filter { $0 != "help" } + ["--help"])
    case let first? where isHelpFlag(first): try Terminal.print(overview)
    case let first?: try runCommandGroup(first, with: words)
    }
  }

  /// Prints help or a usage error for words that name no command, though the first may begin some, as `token` does.
  private static func runCommandGroup(_ first: String, with words: [String]) throws(CommandFailure) {
    let group = commands.filter { $0.words.first == first }
    if !group.isEmpty, words.contains(where: isHelpFlag) {
      return try Terminal.print(group.map(\.help).joined(separator: "\n\n"))
    }
    let typed = group.isEmpty ? first : words.prefix(2).joined(separator: " ")
    let firstWords = commands.map { $0.words[0] }.uniqued(by: \.self)
    let known = group.isEmpty ? firstWords + ["--help", "--version"] : group.map(\.name)
    throw .usage("unknown command \(typed.quoted); \(SpellingHint.advice(for: typed, among: known))")
  }

  private static func isHelpFlag(_ word: String) -> Bool {
    word == "--help" || word == "-h"
  }

  private static var overview: String {
    """
    Sallyport is a forward proxy that lets known users reach listed servers, and records each request.

    Usage: sallyport COMMAND [OPTIONS]

    Commands:
    \(Terminal.columns(commands.map { ($0.name, $0.summary) }))

    `sallyport COMMAND --help` describes one, and `sallyport --version` prints the version.

    Example:
      sallyport init gateway && sallyport serve --config gateway/sallyport.yaml
    """
  }
}
