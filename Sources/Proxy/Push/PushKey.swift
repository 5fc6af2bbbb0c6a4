import SallyportPolicy
import SallyportWire

/// What a request must share with a stored push to be answered by it.
struct PushKey: Hashable, Sendable {
  var method: Method
  private let origin: Origin
  private let path: [UInt8]
  private let user: String
  private let device: String?
  private let app: String?
  /// The request's credentials. The server may have made the response for their owner, whatever the promise says.
  private let cookies: [[UInt8]]
  private let authorizations: [[UInt8]]

  /// Makes the key of the resource that `resource` names, as the sender of `request` would ask for it.
  init(for resource: borrowing RequestHead, credentialsOf request: borrowing RequestHead, with permit: borrowing Permit)
  {
    let identity = permit.identity
    let fields = request.fields
    method = resource.method
    origin = permit.origin
    path = Array(resource.path)
    user = identity.user
    device = identity.device
    app = identity.app
    cookies = fields.values(.cookie).map { Array(fields[$0]) }
    authorizations = fields.values(.authorization).map { Array(fields[$0]) }
  }

  var byteCount: Int { (cookies + authorizations).reduce(path.count) { $0 + $1.count } }
}

extension ResponseHead {
  /// Whether this response to a request with the `original` headers also answers one with `other` (RFC 9111 §4.1).
  func isSameVariant(for original: Fields, and other: Fields) -> Bool {
    var names: Set<[UInt8]> = []
    fields.forEachMember(of: .vary) { names.insert(Array($0).map(\.lowercased)) }
    guard !names.isEmpty else { return true }
    return !names.contains(Array("*".utf8)) && original.values(named: names) == other.values(named: names)
  }
}

extension Fields {
  /// Returns the values of each named header, joined into one list.
  fileprivate func values(named names: Set<[UInt8]>) -> [[UInt8]: [UInt8]] {
    var values: [[UInt8]: [UInt8]] = [:]
    for field in all {
      let name = Array(self[field.name]).map(\.lowercased)
      if names.contains(name) { values[name, default: []] += Array(self[field.value]) + ", ".utf8 }
    }
    return values
  }
}
