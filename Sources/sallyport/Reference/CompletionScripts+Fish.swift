extension CompletionScripts {
  var fish: String {
    let menuLines = menus.flatMap { menu in
      menu.choices.map { line(after: menu.typed + " ", "-a \($0.word) -d \(literal($0.summary))") }
    }
    let commandLines = commands.flatMap { command in
      let operands = command.operands.contains { isPath($0.name) } ? ["--force-files"] : []
      return (options(of: command).map(offer) + operands).map { line(after: command.name + " *", $0) }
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

  private func line(after pattern: String, _ offer: String) -> String {
    "complete -c sallyport -n '__sallyport_follows \"\(pattern)\"' \(offer)"
  }

  private func offer(of option: Option) -> String {
    let value = option.valueName.map { isPath($0) ? " --require-parameter --force-files" : " --exclusive" } ?? ""
    return "-l \(option.flag.dropFirst(2))\(value) -d \(literal(option.help))"
  }
}
