import COpenSSL

/// A failed cryptographic operation, described with OpenSSL's reasons.
package struct CryptoError: Error, CustomStringConvertible {
  package let description: String

  /// Creates the error and empties this thread's error queue, where stale entries would be blamed on the next call.
  package init(_ whatFailed: String) {
    var reasons: [String] = []
    while case let code = ERR_get_error(), code != 0 {
      guard let reason = ERR_reason_error_string(code).map({ String(cString: $0) }) else { continue }
      if !reasons.contains(reason) { reasons.append(reason) }
    }
    description = reasons.isEmpty ? whatFailed : "\(whatFailed) (\(reasons.joined(separator: ", ")))"
  }
}
