import COpenSSL
import Glibc

extension String {
  /// Nil for an empty or undecodable string: neither may pass for a name.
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

/// Seconds since 1970.
func unixTime(of time: UnsafePointer<ASN1_TIME>?) -> Int? {
  var fields = tm()
  guard let time, ASN1_TIME_to_tm(time, &fields) == 1 else { return nil }
  return timegm(&fields)
}
