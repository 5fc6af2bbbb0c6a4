/// A cipher suite, by its number in IANA's registry.
package struct CipherSuite: Hashable, Sendable {
  package let number: UInt16

  package init(number: UInt16) {
    self.number = number
  }

  /// The registry's RC4 suites, and the 56-bit export ones that were deployed without being registered.
  package var usesRC4: Bool {
    switch number {
    case 0x0003...0x0005, 0x0017, 0x0018, 0x0020, 0x0024, 0x0028, 0x002B, 0x0060, 0x0064...0x0066, 0x008A, 0x008E,
      0x0092, 0xC002, 0xC007, 0xC00C, 0xC011, 0xC016, 0xC033:
      true
    default: false
    }
  }
}
