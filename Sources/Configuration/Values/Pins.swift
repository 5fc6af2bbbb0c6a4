import SallyportCrypto
import SallyportWire

extension Setting {
  /// Reads digests of public keys as curl's `--pinnedpubkey` takes them, where semicolons join several.
  func pins() throws(Diagnostic) -> Set<Digest> {
    var pins: Set<Digest> = []
    for item in try nonEmptyItems() {
      for text in try item.text().split(separator: ";", omittingEmptySubsequences: false) {
        guard let pin = Digest(pin: text.trimmed) else {
          throw item.invalid(
            "a pin", fix: "write sha256// and the 44 Base64 characters of the key's SHA-256, not the certificate's")
        }
        pins.insert(pin)
      }
    }
    return pins
  }
}

extension Digest {
  private static let base64Length = 44

  /// Parses one pin. It is read from the end, since Base64 may itself start with a slash.
  fileprivate init?(pin: Substring) {
    let encoded = String(pin.suffix(Self.base64Length))
    guard ["sha256//", "sha256/"].contains(pin.dropLast(Self.base64Length).lowercased()),
      let bytes = Base64.decode(encoded.utf8Span.span), Base64.encode(bytes) == encoded
    else { return nil }
    self.init(bytes.span)
  }
}
