import SallyportCrypto
import Testing

struct Base64Tests {
  @Test(arguments: [("", ""), ("Zg==", "f"), ("Zm8=", "fo"), ("Zm9v", "foo"), ("Zm9vYg==", "foob")])
  func decodesTheStandardsExamples(text: String, plain: String) {
    let decoded = Base64.decode(text.utf8Span.span)
    #expect(decoded == Array(plain.utf8))
  }

  @Test(arguments: ["Zg==\r\n", "Zg==----", "    Zm9v", "    ", "Zg=A", "Z===", "====", "Zg==Zg==", "Zg", "Zm9*"])
  func inventsNoBytesForMisplacedPaddingOrSpace(text: String) {
    let decoded = Base64.decode(text.utf8Span.span)
    #expect(decoded == nil)
  }
}
