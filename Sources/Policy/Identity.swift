/// Who is calling.
package final class Identity: Sendable {
  package let user: String
  package let groups: [String]
  package let device: String?
  package let app: String?
  /// When the credential behind it runs out, in seconds since 1970.
  package let expiry: Int?

  package init(user: String, groups: [String] = [], device: String? = nil, app: String? = nil, expiry: Int? = nil) {
    self.user = user
    self.groups = groups
    self.device = device
    self.app = app
    self.expiry = expiry
  }

  package func isValid(atUnixTime now: Int) -> Bool {
    expiry.map { now < $0 } ?? true
  }
}
