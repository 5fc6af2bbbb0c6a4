import Glibc
import SallyportConfiguration
import SallyportCrypto
import SallyportPolicy
import SallyportWire

extension Command {
  static let terminationCA = Command(
    name: "termination-ca", summary: "Write the CA for terminated servers, which can vouch for their domains only",
    operands: [
      Operand(
        name: "DOMAIN...", help: "A domain, address or range to permit (default: the hosts with `terminate: true`)",
        isRequired: false)
    ],
    options: [.config, .json], example: "sallyport termination-ca corp.example", run: runTerminationCA)
}

private let fileName = "termination-ca"
private let lifetimeInDays = 3650

private func runTerminationCA(_ arguments: Arguments) throws(CommandFailure) {
  let subtrees = try permittedSubtrees(in: arguments)
  let files: [NewFile]
  do {
    // Devices tell authorities apart by their names, and trust two of these while one replaces the other.
    let name = "Sallyport Termination CA \(randomText(count: 8))"
    let purpose = CertificateTemplate.Purpose.serverAuthority(NameConstraints(only: subtrees))
    let authority = try CertificateTemplate(purpose, commonName: name, days: lifetimeInDays).issue()
    files = try authority.files(
      named: fileName, purpose: "the certificate, for devices to trust", keyPurpose: "its key, for the gateway alone")
  } catch {
    throw .failed(error.description)
  }

  let path = arguments.configurationPath
  let folder = OutputFolder(path: path.lastIndex(of: "/").map { String(path[...$0]) } ?? ".")
  let written = files.map { (path: folder.path(of: $0.name), purpose: $0.purpose) }
  if let existing = written.first(where: { access($0.path, F_OK) == 0 }) {
    throw .failed("\(existing.path.quoted) already exists, so nothing was written; move the old CA away first")
  }
  try folder.create(files)

  let permitted = subtrees.map(\.description)
  if arguments.has(.json) { return try Terminal.print(json: ["files": written.map(\.path), "permitted": permitted]) }
  try Terminal.print(
    """
    Wrote:
    \(Terminal.columns(written))

    It can vouch only for these, and for the names below them: \(permitted.joined(separator: ", ")).
    Have your devices trust the certificate. Then add this line to \(path), and reload:
    termination: {ca: {certificate: \(fileName).pem, key: \(fileName).key}}
    """)
}

/// Returns what the CA is to permit, without what another entry covers.
private func permittedSubtrees(in arguments: Arguments) throws(CommandFailure) -> [NameConstraints.Subtree] {
  var subtrees: Set<NameConstraints.Subtree> = []
  for pattern in try hostPatterns(in: arguments) {
    // Verifiers differ on a constraint that leaves the domain itself out.
    let widened = if case .below(let domain) = pattern { HostPattern.exact(.name(domain)) } else { pattern }
    guard let subtree = widened.subtree else {
      throw arguments.usageError("a CA for * could vouch for every site in the world; name your domains instead")
    }
    subtrees.insert(subtree)
  }
  return subtrees.filter { subtree in !subtrees.contains { $0 != subtree && $0.contains(subtree) } }
    .sorted { $0.description < $1.description }
}

private func hostPatterns(in arguments: Arguments) throws(CommandFailure) -> [HostPattern] {
  guard arguments.operands.isEmpty else {
    return try arguments.operands.map { text throws(CommandFailure) in
      guard let pattern = HostPattern(text) else {
        throw arguments.usageError("\(text.quoted) is not a domain, an address or a range; leave out scheme and port")
      }
      return pattern
    }
  }
  let hosts: [HostPattern]
  do {
    hosts = try Configuration.hostsOfTerminationAuthority(path: arguments.configurationPath)
  } catch {
    throw CommandFailure(status: CommandFailure.usageStatus, message: error.description)
  }
  guard !hosts.isEmpty else {
    throw arguments.usageError("no entry of servers has `terminate: true`; add that first, or name the domains")
  }
  return hosts
}
