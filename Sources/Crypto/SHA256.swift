import COpenSSL
package import SallyportWire

extension Digest {
  /// The SHA-256 of `message`.
  package init(of message: Bytes) {
    self.init { digest in message.withUnsafeBytes { shim_SHA256($0.baseAddress, $0.count, digest) } }
  }
}
