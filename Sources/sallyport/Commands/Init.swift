import SallyportConfiguration
import SallyportCrypto
import SallyportWire

extension Command {
  static let initialize: Command = Command(
    name: "init", summary: "Write a commented configuration, a CA, certificates and an admin token",
    operands: [Operand(name: "DIR", help: "Where to write (default: here); nothing is overwritten", isRequired: false)],
    options: [.host, .json], example: "sallyport init /etc/sallyport --host gateway.corp.example", run: runInit)
}

extension Option {
  fileprivate static let host: Option = Option(
    flag: "--host", valueName: "NAME",
    help: "The name or address that devices dial; without it the gateway listens on loopback only")
}

private func runInit(_ arguments: Arguments) throws(Failure) {
  let folder = Folder(path: arguments.operands.first ?? ".")
  let starter = Starter(host: try host(in: arguments))
  let files: [NewFile]
  do {
    files = try starter.files()
  } catch {
    throw .failed(error.description)
  }
  try folder.create(files)

  if arguments.has(.json) {
    try Terminal.print(json: ["files": files.map { folder.path(of: $0.name) }])
  } else {
    try Terminal.print("Wrote:\n" + Terminal.columns(files.map { (folder.path(of: $0.name), $0.purpose) }))
  }
  Terminal.note("\n" + starter.nextSteps(in: folder))
}

private func host(in arguments: Arguments) throws(Failure) -> Host? {
  guard let text = arguments.value(of: .host) else { return nil }
  guard let host = Host(text) else {
    throw arguments.misuse(
      "\(text.quoted) is not a name or an address; leave out scheme and port, and use the xn-- form if it is not ASCII")
  }
  return host
}
