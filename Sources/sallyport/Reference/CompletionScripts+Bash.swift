extension CompletionScripts {
  var bash: String {
    let menuCases = menus.map {
      "    \(literal($0.typed + " "))) choices=\(literal($0.choices.map(\.word).joined(separator: " "))) ;;"
    }
    let commandCases = commands.map {
      let flags = options(of: $0).map(\.flag).joined(separator: " ")
      return "    \(literal($0.name + " "))*) [[ $2 != -* ]] || choices=\(literal(flags)) ;;"
    }
    return """
      _sallyport() {
        local choices=
        case "${COMP_WORDS[*]:1:COMP_CWORD-1} " in
      \((menuCases + commandCases).joined(separator: "\n"))
        esac
        mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$2")
      }
      complete -o default -F _sallyport sallyport
      """
  }
}
