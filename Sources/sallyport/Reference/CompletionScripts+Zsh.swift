extension CompletionScripts {
  var zsh: String {
    let menuCases = menus.map {
      let choices = $0.choices.map { literal("\($0.word):\($0.summary)") }.joined(separator: " ")
      return "  \(literal($0.typed + " "))) choices=(\(choices)); _describe command choices ;;"
    }
    let commandCases = commands.map {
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
      \((menuCases + commandCases).joined(separator: "\n"))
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
