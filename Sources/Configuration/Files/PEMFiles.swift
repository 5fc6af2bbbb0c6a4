import FoundationEssentials
import SallyportCrypto

extension Context {
  private static let day: Int = 86400

  func certificates(in setting: Setting) throws(Fault) -> [Certificate] {
    let certificates = try decode(
      setting, with: Certificate.all(inPEM:),
      fix: "name a file with BEGIN CERTIFICATE blocks; `openssl x509 -inform der` converts DER")
    warnOfExpiry(among: certificates, in: setting)
    return certificates
  }

  func warnOfExpiry(among certificates: [Certificate], in setting: Setting) {
    for certificate in certificates {
      guard let expiry = phrase(forExpiry: certificate.expiry, within: 30 * Self.day) else { continue }
      let subject = certificate.commonName.map { "the certificate \($0.quoted)" } ?? "a certificate"
      warn(setting.fault("\(subject) \(expiry)", fix: "renew it"))
    }
  }

  func privateKey(in setting: Setting) throws(Fault) -> PrivateKey {
    try decode(
      setting, with: PrivateKey.init(pem:),
      fix: "name a PEM key without a passphrase; `openssl pkey -in OLD -out NEW` writes one")
  }

  func revocationLists(in setting: Setting) throws(Fault) -> [RevocationList] {
    let lists = try decode(
      setting, with: RevocationList.all(inPEM:),
      fix: "name a file with BEGIN X509 CRL blocks; `openssl crl -inform der` converts DER")
    // Many authorities issue a list every week, so a certificate's notice would never fall silent.
    for expiry in lists.compactMap({ $0.expiry.flatMap { phrase(forExpiry: $0, within: Self.day) } }) {
      warn(setting.fault("a revocation list \(expiry)", fix: "fetch the current one from its authority"))
    }
    return lists
  }

  private func decode<Content>(
    _ setting: Setting, with decoder: ([UInt8]) throws(CryptoError) -> Content, fix: String
  ) throws(Fault) -> Content {
    let (path, contents) = try (path(namedBy: setting), contents(ofFileNamedBy: setting))
    do {
      return try decoder(contents)
    } catch {
      throw setting.fault("cannot use \(path.quoted): \(error)", fix: fix)
    }
  }

  private func phrase(forExpiry unixTime: Int, within notice: Int) -> String? {
    let date = Date(timeIntervalSince1970: Double(unixTime))
    guard date.timeIntervalSinceNow < Double(notice) else { return nil }
    return "\(date < .now ? "expired" : "expires") at \(date.formatted(.iso8601))"
  }
}
