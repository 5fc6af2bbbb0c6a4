import SallyportConfiguration

extension Command {
  static let manual = Command(
    name: "manual", summary: "Print the man page",
    example: "sallyport manual | man --local-file -", run: runManual)
}

private func runManual(_: Arguments) throws(CommandFailure) {
  try Terminal.print(ManPage(commands: Sallyport.commands, version: Sallyport.version).text)
}

extension Command {
  static let completions = Command(
    name: "completions", summary: "Print a script that makes a shell complete commands and options",
    operands: [Operand(name: "SHELL", help: "bash, zsh or fish")],
    example: "sallyport completions fish > ~/.config/fish/completions/sallyport.fish", run: runCompletions)
}

private func runCompletions(_ arguments: Arguments) throws(CommandFailure) {
  let scripts = CompletionScripts(commands: Sallyport.commands)
  switch arguments.operands[0] {
  case "bash": try Terminal.print(scripts.bash)
  case "zsh": try Terminal.print(scripts.zsh)
  case "fish": try Terminal.print(scripts.fish)
  case let shell: throw arguments.usageError("unknown shell \(shell.quoted); name bash, zsh or fish")
  }
}
