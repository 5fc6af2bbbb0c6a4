/// What the shells offer after `sallyport`. Each has its script in an extension.
struct CompletionScripts {
  /// The words that may follow `typed`, which is not yet a whole command.
  struct Menu {
    let typed: String
    var choices: [(word: String, summary: String)] = []
  }

  let commands: [Command]

  var menus: [Menu] {
    var menus: [String: Menu] = [:]
    for command in commands {
      for (depth, word) in command.words.enumerated() {
        let typed = command.words.prefix(depth).joined(separator: " ")
        var menu = menus[typed] ?? Menu(typed: typed)
        guard !menu.choices.contains(where: { $0.word == word }) else { continue }
        let family = commands.filter { $0.words.starts(with: command.words[...depth]) }
        menu.choices.append((word, family.count == 1 ? command.summary : family.map(\.name).joined(separator: ", ")))
        menus[typed] = menu
      }
    }
    return menus.values.sorted { $0.typed < $1.typed }
  }

  func options(of command: Command) -> [Option] {
    command.options + [Option(flag: "--help", help: "Describe the command")]
  }

  /// Whether the value that the help calls `name` is found in the file system.
  func isPath(_ name: String) -> Bool {
    ["FILE", "DIR", "LOG"].contains(name)
  }

  /// One word, in a form that all three shells read alike.
  func literal(_ text: String) -> String {
    "'" + text.map { $0 == "'" || $0 == "\\" ? #"'\\#($0)'"# : String($0) }.joined() + "'"
  }
}
