import SallyportCrypto
import SallyportWire
import Testing

struct DigestTests {
  @Test func givesTheStandardsExamples() {
    let abc = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"
    let empty = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"
    let digests = ["abc", ""].map { Digest(of: $0.utf8Span.span).hex }
    #expect(digests == [abc, empty])
  }

  @Test func secretsDoNotRepeat() {
    #expect(randomBytes(count: 0).isEmpty)
    #expect(Set(randomBytes(count: 1 << 16)).count == 256)
    let tokens = (0..<100).map { _ in randomToken() }
    #expect(Set(tokens).count == 100)
    #expect(tokens.allSatisfy { $0.wholeMatch(of: /sallyport_[a-z2-9]{48}/) != nil })
  }
}
