import COpenSSL
import Glibc

extension String {
  /// Decodes an ASN.1 string. Fails if it is empty or undecodable, since neither may pass for a name.
  init?(asn1 string: UnsafePointer<ASN1_STRING>?) {
    var utf8: UnsafeMutablePointer<UInt8>?
    let count = ASN1_STRING_to_UTF8(&utf8, string)
    defer { shim_OPENSSL_free(utf8) }
    guard count > 0 else {
      ERR_clear_error()
      return nil
    }
    self.init(validating: UnsafeBufferPointer(start: utf8, count: Int(count)), as: UTF8.self)
  }
}

/// Converts an ASN.1 time to seconds since 1970.
func unixTime(of time: UnsafePointer<ASN1_TIME>?) -> Int? {
  var fields = tm()
  guard let time, ASN1_TIME_to_tm(time, &fields) == 1 else { return nil }
  return timegm(&fields)
}
