import SallyportCrypto
import Testing

struct SealingTests {
  private func hex(_ bytes: some Sequence<UInt8>) -> String {
    bytes.map { String(0x100 + Int($0), radix: 16).dropFirst() }.joined()
  }

  /// Test case 14 of the GCM specification.
  @Test func sealsTheStandardsExampleAndOpensNothingElse() {
    let cipher = OneTimeCipher()
    let block = SecretBytes(count: 16)
    let tag = cipher.seal(UnsafeRawBufferPointer(block.bytes), into: block.bytes, key: .zero)
    #expect(hex(block.bytes) == "cea7403d4d606b6e074ec5d3baf39d18")
    #expect(withUnsafeBytes(of: tag, hex) == "d0d1c8a799996bf0265b98b5d48ab919")
    #expect(cipher.open(block.bytes, key: .zero, tag: tag))

    block.bytes[0] = 1
    #expect(!cipher.open(block.bytes, key: .zero, tag: tag))
    withExtendedLifetime(block) { #expect(block.bytes.allSatisfy { $0 == 0 }) }
  }

  /// RFC 7914, section 12.
  @Test func stretchesTheStandardsExample() throws {
    let key = try SecretBytes(stretching: Array("password".utf8), salt: Array("NaCl".utf8), n: 1024, r: 8, p: 16)
    #expect(withUnsafeBytes(of: key.key(), hex) == "fdbabe1c9d3472007856e7190d01e9fe7c6ad7cbc8237830e77376634b373162")
  }
}
