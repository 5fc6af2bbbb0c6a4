import CPSL
import SallyportTransport
import SallyportWire

/// The part of a name that one owner controls, by the public suffix list. No cookie reaches beyond it.
enum RegistrableDomain {
  /// The system's public suffix list, or libpsl's own if that is newer. It is only read.
  private nonisolated(unsafe) static let list: OpaquePointer? = psl_latest(nil)
  /// The last answer. Most requests go to the same host as the one before, and the list is slow to search.
  private static let last: Locked<(name: String, domain: String)> = Locked(("", ""))

  static func of(_ host: Host) -> String {
    guard case .name(let name) = host else { return host.description }
    return last.withLock { last in
      if last.name != name {
        let domain = name.withCString { psl_registrable_domain(list, $0).map { String(cString: $0) } }
        last = (name, domain ?? name)
      }
      return last.domain
    }
  }

  /// Whether `host` may set a cookie for `domain` and all the names beneath it.
  static func isShareable(_ domain: String, by host: Host) -> Bool {
    guard case .name(let name) = host, name == domain || name.hasSuffix("." + domain), !domain.isEmpty else {
      return false
    }
    return psl_is_public_suffix(list, domain) == 0 && of(.name(domain)) == of(host)
  }
}
