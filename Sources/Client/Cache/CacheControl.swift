import SallyportWire

/// The directives of `Cache-Control` that matter to a private cache (RFC 9111 §5.2, RFC 5861 and RFC 8246).
///
/// Of a directive that is repeated, the first counts. A number of seconds that can't be read counts as 0.
struct CacheControl: Sendable {
  private(set) var noStore = false
  private(set) var noCache = false
  private(set) var mustRevalidate = false
  private(set) var mustUnderstand = false
  private(set) var onlyIfCached = false
  private(set) var isImmutable = false
  /// Whether it has `public` or `private`, which both allow a private cache to store a response of any status.
  private(set) var allowsStoring = false
  private(set) var maxAge: Int?
  private(set) var maxStale: Int?
  private(set) var minFresh: Int?
  private(set) var staleWhileRevalidate: Int?
  private(set) var staleIfError: Int?

  init(_ fields: HeaderFields) {
    for member in fields.members(of: "Cache-Control") {
      let (name, value) = member.parameter
      let seconds = value?.deltaSeconds ?? 0
      switch name {
      case "max-age": maxAge = maxAge ?? seconds
      case "no-store": noStore = true
      case "no-cache": noCache = true
      case "public", "private": allowsStoring = true
      case "must-revalidate": mustRevalidate = true
      case "must-understand": mustUnderstand = true
      case "only-if-cached": onlyIfCached = true
      case "immutable": isImmutable = true
      case "max-stale": maxStale = maxStale ?? (value == nil ? 1 << 31 : seconds)
      case "min-fresh": minFresh = minFresh ?? seconds
      case "stale-while-revalidate": staleWhileRevalidate = staleWhileRevalidate ?? seconds
      case "stale-if-error": staleIfError = staleIfError ?? seconds
      default: break
      }
    }
  }

  /// Reads a request's directives. Without any, `Pragma: no-cache` counts as `no-cache`.
  init(ofRequest fields: HeaderFields) {
    self.init(fields)
    if fields.members(of: "Pragma").contains(where: { $0.lowercased() == "no-cache" }) {
      noCache = noCache || !fields.contains("Cache-Control")
    }
  }
}
