import COpenSSL
import SallyportWire

/// Returns cryptographically secure random bytes.
package func randomBytes(count: Int) -> [UInt8] {
  var bytes = [UInt8](repeating: 0, count: count)
  // No input can cause this, and carrying on would hand out zeros as a secret.
  guard RAND_bytes_ex(nil, &bytes, count, 0) == 1 else { fatalError("\(CryptoError("no randomness is available"))") }
  return bytes
}

/// Returns a token of 240 random bits in characters that need no escaping in a URL, a shell or an HTTP header. The
/// prefix tells a token from its digest, and lets a scanner find one that has leaked.
package func randomToken() -> String {
  "sallyport_" + randomText(count: 48)
}

/// Returns random text with five bits in each character. No two characters of its alphabet look alike.
package func randomText(count: Int) -> String {
  text(from: randomBytes(count: count))
}

/// Returns text like that of `randomText`, which is always the same for one `source`. It has at most 32 characters.
package func derivedText(count: Int, from source: String) -> String {
  text(from: Digest(of: source.utf8Span.span).bytes.prefix(count))
}

private func text(from bytes: some Sequence<UInt8>) -> String {
  let alphabet = Array("abcdefghijkmnpqrstuvwxyz23456789")
  return String(bytes.map { alphabet[Int($0) % alphabet.count] })
}
