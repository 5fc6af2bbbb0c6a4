import Testing

@testable import SallyportConfiguration

@Suite struct SchemaPatternTests {
  private func pattern(_ source: String) throws(Diagnostic) -> SchemaPattern {
    try SchemaPattern(setting: Setting(name: "pattern", line: 1, content: .scalar(source)))
  }

  private func matches(_ source: String, _ text: String) throws -> Bool {
    var budget = SchemaBudget()
    return try pattern(source).occurs(in: text, budget: &budget)
  }

  @Test(arguments: [
    "ab", "^a", "b$", "^a*$", "^(a|b1)+$", "^a?b?$", "^.{2}$", "^a{2,}", "^(?:ab?){1,2}$", "^(a*)*b$", "^(|a)1", "a+?1",
    "^[a-b]+$", "[^a-]", #"^[\d.-]+$"#, #"^\w\W"#, #"\D\s"#, #"^\S+$"#, #"\.\x61\u0062"#, "^(?=.*1)(?!a).+$", "a|^b|1$",
  ])
  func itAgreesWithSwiftsRegexOnAllShortTexts(source: String) throws {
    let regex = try Regex(source)
    var texts = [""]
    for _ in 0..<3 { texts = [""] + texts.flatMap { text in "ab1.- ".map { text + String($0) } } }

    #expect(try texts.filter { try matches(source, $0) != $0.contains(regex) } == [])
  }

  @Test func charactersAreCodePointsAndClassesAreASCII() throws {
    #expect(try matches("^.$", "😀"))
    #expect(try !matches(#"\d|\w"#, "٣é"))
    #expect(try !matches("^a$", "a\n"))
  }

  @Test func aPatternThatWouldBacktrackForEverGetsItsAnswer() throws {
    #expect(try !matches(#"^([a-z]+\.?)+$"#, String(repeating: "a", count: 200) + "!"))
  }

  @Test func aCountWithoutEndRunsOutOfSteps() {
    #expect(throws: SchemaLimitError.self) { try matches("(a?){999999999999}", String(repeating: "b", count: 1000)) }
  }

  @Test(arguments: [
    "(a", "a)", "[a", "[b-a]", "*a", "a**", "a{2,1}", "a{", "a{99999999999999999999}", #"a\"#, #"(a)\1"#, #"\bword"#,
    #"\p{L}"#, #"\u12"#, #"\x+1"#, "(?<=a)b", "(?i)a", "[[:alpha:]]",
    String(repeating: "(", count: 21) + String(repeating: ")", count: 21),
  ])
  func whatItWouldMisreadIsRefused(source: String) {
    #expect(throws: Diagnostic.self) { try pattern(source) }
  }
}
