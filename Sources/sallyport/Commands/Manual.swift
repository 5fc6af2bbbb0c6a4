extension Command {
  static let manual = Command(
    name: "manual", summary: "Print the man page",
    example: "sallyport manual | man --local-file -", run: runManual)
}

private func runManual(_: Arguments) throws(Failure) {
  try Terminal.print(ManPage(commands: Sallyport.commands, version: Sallyport.version).text)
}
