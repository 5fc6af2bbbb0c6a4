/// The completion scripts for bash, zsh and fish.
struct CompletionScripts {
  /// The words that may follow `typed`, which is not yet a whole command.
  struct Menu {
    let typed: String
    var choices: [(word: String, summary: String)] = []
  }

  let commands: [Command]

  /// The commands with longer names first, for a shell's `case`, in which the first pattern that matches wins.
  private var longestFirst: [Command] { commands.sorted { $0.words.count > $1.words.count } }

  var menus: [Menu] {
    var menus: [String: Menu] = [:]
    for command in commands {
      for (depth, word) in command.words.enumerated() {
        let typed = command.words.prefix(depth).joined(separator: " ")
        var menu = menus[typed] ?? Menu(typed: typed)
        guard !menu.choices.contains(where: { $0.word == word }) else { continue }
        let group = commands.filter { $0.words.starts(with: command.words[...depth]) }
        menu.choices.append((word, group.count == 1 ? command.summary : group.map(\.name).joined(separator: ", ")))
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

  /// Quotes one word in a form that all three shells read alike.
  func literal(_ text: String) -> String {
    "'" + text.map { $0 == "'" || $0 == "\\" ? #"'\\#($0)'"# : String($0) }.joined() + "'"
  }
}

extension CompletionScripts {
  var bash: String {
    let menuCases = menus.map {
      "    \(literal($0.typed + " "))) choices=\(literal($0.choices.map(\.word).joined(separator: " "))) ;;"
    }
    let commandCases = longestFirst.map {
      let flags = options(of: $0).map(\.flag).joined(separator: " ")
      return "    \(literal($0.name + " "))*) [[ $2 != -* ]] || choices=\(literal(flags)) ;;"
    }
    return """
      _sallyport() {
        local choices=
        case "${COMP_WORDS[*]:1:COMP_CWORD-1} " in
      \(menuCases.joined(separator: "\n"))
        esac
        case "${COMP_WORDS[*]:1:COMP_CWORD-1} " in
      \(commandCases.joined(separator: "\n"))
        esac
        mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$2")
      }
      complete -o default -F _sallyport sallyport
      """
  }
}

extension CompletionScripts {
  var zsh: String {
    let menuCases = menus.map {
      let choices = $0.choices.map { literal("\($0.word):\($0.summary)") }.joined(separator: " ")
      return "  \(literal($0.typed + " "))) choices=(\(choices)); _describe command choices ;;"
    }
    let commandCases = longestFirst.map {
      let specifications = options(of: $0).map(specification) + $0.operands.map { value(named: $0.name) }
      return """
          \(literal($0.name + " "))*)
            shift \($0.words.count) words; (( CURRENT -= \($0.words.count) ))
            _arguments \(specifications.map(literal).joined(separator: " ")) ;;
        """
    }
    return """
      #compdef sallyport
      local -a choices
      case "${words[2,CURRENT-1]} " in
      \(menuCases.joined(separator: "\n"))
      esac
      case "${words[2,CURRENT-1]} " in
      \(commandCases.joined(separator: "\n"))
      esac
      """
  }

  private func specification(of option: Option) -> String {
    let head = (option.isRepeatable ? "*" : "") + option.flag + "[\(escaped(option.help))]"
    return head + (option.valueName.map(value) ?? "")
  }

  private func value(named name: String) -> String {
    ":\(escaped(name)):\(isPath(name) ? "_files" : " ")"
  }

  private func escaped(_ text: String) -> String {
    text.map { #"\[]:"#.contains($0) ? "\\\($0)" : String($0) }.joined()
  }
}

extension CompletionScripts {
  var fish: String {
    let menuLines = menus.flatMap { menu in
      menu.choices.map { line(after: menu.typed + " ", "-a \($0.word) -d \(literal($0.summary))") }
    }
    let commandLines = commands.flatMap { command in
      let operands = command.operands.contains { isPath($0.name) } ? ["--force-files"] : []
      let longer = commands.filter { $0.words.count > command.words.count && $0.words.starts(with: command.words) }
      return (options(of: command).map(offer) + operands).map {
        line(after: command.name + " *", unless: longer.map { $0.name + " *" }, $0)
      }
    }
    return """
      function __sallyport_follows
        set -l words (commandline -opc)
        string match -q -- $argv[1] "$words[2..] "
      end
      complete -c sallyport --no-files
      \((menuLines + commandLines).joined(separator: "\n"))
      """
  }

  private func line(after pattern: String, unless others: [String] = [], _ offer: String) -> String {
    let conditions = ["__sallyport_follows \"\(pattern)\""] + others.map { "not __sallyport_follows \"\($0)\"" }
    return "complete -c sallyport -n '\(conditions.joined(separator: "; and "))' \(offer)"
  }

  private func offer(of option: Option) -> String {
    let value = option.valueName.map { isPath($0) ? " --require-parameter --force-files" : " --exclusive" } ?? ""
    return "-l \(option.flag.dropFirst(2))\(value) -d \(literal(option.help))"
  }
}
