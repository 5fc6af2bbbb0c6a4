import Testing

@testable import sallyport

@Suite struct CSVOutputTests {
  @Test(arguments: [
    ("wiki.corp.example:443", "wiki.corp.example:443"), ("", ""), ("anna@corp.example", #""anna@corp.example""#),
    (#"Berg, "Anna""#, #""Berg, ""Anna""""#), ("=1+1", #""'=1+1""#), ("-2", #""'-2""#), ("+A1", #""'+A1""#),
    ("@SUM(A1)", #""'@SUM(A1)""#), ("\t=1", #"" '=1""#), ("a;=1", #""a;'=1""#), (#"a;"=1"#, #""a;""'=1""#),
    ("a\r\n=1", #""a  =1""#), ("\u{FF1D}1", "\"'\u{FF1D}1\""), ("=\u{301}1", "\"'=\u{301}1\""),
    ("\u{1B}[2J", #"" [2J""#),
  ])
  func aCellStaysText(text: String, written: String) {
    #expect(CSV.line([text, "1"]) == written + ",1")
  }
}
