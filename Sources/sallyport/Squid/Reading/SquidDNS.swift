import SallyportConfiguration
import SallyportWire

/// What a squid.conf says about names.
struct SquidDNS {
  private(set) var servers: [IPAddress] = []
  /// The domain of `append_domain`.
  private(set) var searchDomain: String?
  /// The addresses in a `hosts_file` other than the system's, which the gateway reads anyway.
  private(set) var hosts: [String: IPAddress] = [:]
  private var hostsDirective: SquidDirective?

  mutating func add(_ directive: SquidDirective, noting notes: inout ImportNotes) {
    let words = directive.words
    switch directive.name {
    case "dns_nameservers":
      let addresses = words.compactMap { IPAddress($0) }
      servers += addresses
      if addresses.count < words.count { notes.add("only addresses are carried over", at: directive.location) }
    case "append_domain":
      guard let word = words.first, word.hasPrefix("."), case .name(let domain) = Host(String(word.dropFirst())) else {
        return notes.add("it is no domain with a dot in front", at: directive.location)
      }
      searchDomain = domain
    default: hostsDirective = directive
    }
  }

  /// Reads the hosts file. That waits for the last directive, since `append_domain` holds for its names too.
  mutating func finish(noting notes: inout ImportNotes) {
    guard let directive = hostsDirective, let name = directive.words.first, name != "/etc/hosts" else { return }
    guard name != "none" else { return notes.add("the gateway always reads /etc/hosts", at: directive.location) }
    let path = SquidFile.path(name, namedBy: directive)
    do {
      for words in try SquidFile(at: path).wordsByLine {
        guard let address = IPAddress(words[0]) else { continue }
        for word in words.dropFirst() {
          let full = word.contains(".") ? word : searchDomain.map { "\(word).\($0)" } ?? word
          // Squid keeps one address for a name, the last.
          if case .name(let name) = Host(full) { hosts[name] = address }
        }
      }
    } catch {
      notes.add("cannot read \(path.quoted): \(error.reason)", at: directive.location)
    }
  }
}
