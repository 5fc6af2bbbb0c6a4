import COpenSSL

/// The contents of a file from a certificate authority. It may be PEM or DER, and each part may be a certificate, a
/// revocation list, or a PKCS #7 bundle of both.
package struct CertificateFile {
  package private(set) var certificates: [Certificate] = []
  package private(set) var revocationLists: [RevocationList] = []
  /// The labels of PEM blocks of other kinds, such as `PRIVATE KEY`.
  package private(set) var otherLabels: [String] = []
  /// The number of `BEGIN` lines that OpenSSL has skipped, since they are indented or follow other text.
  package private(set) var unreadBlockCount = 0

  private static let certificateLabels: Set<String> = ["CERTIFICATE", "X509 CERTIFICATE", "TRUSTED CERTIFICATE"]
  private static let bundleLabels: Set<String> = ["PKCS7", "PKCS #7 SIGNED DATA", "CMS"]

  /// Parses a file. A damaged part is an error, so that a file is never used in part.
  package init(_ bytes: [UInt8]) throws(CryptoError) {
    defer { ERR_clear_error() }
    let blocks = try PEM.blocks(in: bytes)
    for block in blocks {
      let isOurs =
        block.label == "X509 CRL" || Self.certificateLabels.contains(block.label)
        || Self.bundleLabels.contains(block.label)
      guard isOurs else {
        otherLabels.append(block.label)
        continue
      }
      // The content decides and not the label: Windows writes BEGIN CERTIFICATE above a PKCS #7 bundle.
      guard add(der: block.content, hasTrustSettings: block.label == "TRUSTED CERTIFICATE") > 0 else {
        throw CryptoError("a \(block.label) block in it is damaged")
      }
    }
    unreadBlockCount = bytes.ranges(of: Array("-----BEGIN ".utf8)).count - blocks.count
    guard blocks.isEmpty, case let length = add(der: bytes, hasTrustSettings: false), length > 0 else { return }
    guard bytes[length...].allSatisfy({ $0 <= 0x20 }) else { throw CryptoError("a part after its first is damaged") }
  }

  /// Returns a file as text. The certificates of a binary file are converted to PEM.
  package static func pem(of bytes: [UInt8]) -> String {
    String(validating: bytes, as: UTF8.self) ?? (try? Certificate.all(in: bytes).map { try $0.pem() }.joined())
      ?? String(decoding: bytes, as: UTF8.self)
  }

  /// Adds consecutive DER objects, and returns how many bytes they took.
  private mutating func add(der: [UInt8], hasTrustSettings: Bool) -> Int {
    defer { ERR_clear_error() }
    return der.withUnsafeBufferPointer { der in
      guard let start = der.baseAddress else { return 0 }
      var offset = 0
      while offset < der.count {
        // OpenSSL moves the cursor only if it succeeds.
        var cursor: UnsafePointer<UInt8>? = start + offset
        let remaining = der.count - offset
        if let certificate = hasTrustSettings
          ? d2i_X509_AUX(nil, &cursor, remaining) : d2i_X509(nil, &cursor, remaining)
        {
          certificates.append(Certificate(owning: certificate))
        } else if let list = d2i_X509_CRL(nil, &cursor, remaining) {
          revocationLists.append(RevocationList(owning: list))
        } else if let bundle = d2i_PKCS7(nil, &cursor, remaining) {
          add(bundle)
          PKCS7_free(bundle)
        } else {
          break
        }
        offset = cursor.map { $0 - start } ?? der.count
      }
      return offset
    }
  }

  private mutating func add(_ bundle: UnsafeMutablePointer<PKCS7>) {
    guard OBJ_obj2nid(bundle.pointee.type) == NID_pkcs7_signed, let content = bundle.pointee.d.sign?.pointee else {
      return
    }
    // A bundle has no order, and a server's own certificate must come before its issuers'.
    let found = Certificate.all(retaining: content.cert)
    let isIssuer = found.map { issuer in found.contains { $0 !== issuer && $0.isSigned(by: issuer) } }
    certificates += found.indices.filter { !isIssuer[$0] }.map { found[$0] }
    certificates += found.indices.filter { isIssuer[$0] && !found[$0].isSelfSigned }.map { found[$0] }
    certificates += found.indices.filter { isIssuer[$0] && found[$0].isSelfSigned }.map { found[$0] }
    for index in 0..<max(0, shim_sk_X509_CRL_num(content.crl)) {
      guard let list = shim_sk_X509_CRL_value(content.crl, index), X509_CRL_up_ref(list) == 1 else { continue }
      revocationLists.append(RevocationList(owning: list))
    }
  }
}
