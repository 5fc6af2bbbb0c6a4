/// A group of files that other programs replace from time to time, and that the gateway then reads again by itself.
///
/// Each group is read apart, so that a certificate that can't be used doesn't hold up a revocation. The files of CAs are
/// in no group, since whom to trust is for an operator to decide.
package enum WatchedFiles: String, CaseIterable, Sendable {
  /// The certificates of the listeners and of terminated servers, with their keys, archives and passwords.
  case certificates
  /// The same for the certificates that the gateway shows to servers.
  case clientCertificates = "client_certificates"
  case revocationLists = "revocation_lists"
  case appSchemas = "app_schemas"

  /// The group of the file that a setting names, or nil if that file is not watched.
  init?(namedBy setting: Setting) {
    let name = setting.name
    if ["tls.", "admin.tls.", "backend.tls.", "servers.terminate."].contains(where: name.hasPrefix) {
      self = .certificates
    } else if name.hasPrefix("servers.client_certificate.") {
      self = .clientCertificates
    } else if name == "clients.crl" {
      self = .revocationLists
    } else if name == "apps.schema" {
      self = .appSchemas
    } else {
      return nil
    }
  }

  /// The group's name in messages.
  package var noun: String { rawValue.replacing("_", with: " ") }
}
