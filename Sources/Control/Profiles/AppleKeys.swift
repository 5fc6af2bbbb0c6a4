/// How an Apple device enrols by SCEP, in a profile's payload or in a declaration's credential.
package struct SCEPKeys: Encodable {
  private enum CodingKeys: String, CodingKey {
    case url = "URL"
    case challenge = "Challenge"
    case subject = "Subject"
    case keyType = "Key Type"
    case keySize = "Keysize"
    case keyUsage = "Key Usage"
    case isExtractable = "KeyIsExtractable"
  }

  /// The text that an MDM must replace with an access key, for each device.
  package static let challengePlaceholder = "REPLACE-WITH-ACCESS-KEY"

  private let url: String
  private let challenge = challengePlaceholder
  /// The gateway ignores the subject that a device asks for.
  private let subject = [[["CN", "Sallyport device"]]]
  private let keyType = "RSA"
  /// Apple's default is 1,024 bits, which the gateway refuses.
  private let keySize = 2048
  /// The bits for signing and for encryption. The reply is encrypted to the key.
  private let keyUsage = 1 | 4
  /// Nil in a declaration, which has no such key.
  private let isExtractable: Bool?

  init(gateway: String, isExtractable: Bool?) {
    url = gateway + "/scep"
    self.isExtractable = isExtractable
  }
}

/// The keys of two values, encoded as one dictionary.
struct MergedKeys: Encodable {
  private let parts: [any Encodable]

  init(_ first: any Encodable, _ second: any Encodable) {
    parts = [first, second]
  }

  func encode(to encoder: any Encoder) throws {
    for part in parts { try part.encode(to: encoder) }
  }
}
