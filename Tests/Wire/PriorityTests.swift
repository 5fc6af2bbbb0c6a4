import SallyportWire
import Testing

@Suite struct PriorityTests {
  @Test(arguments: [
    ("u=0", "u=0"), ("u=7, i", "u=7, i"), ("i", "u=3, i"), ("", "u=3"), ("i=?1,u=2", "u=2, i"), ("u=1, i=?0", "u=1"),
    (" u=1\t,\ti ", "u=1, i"), ("u=1, u=5", "u=5"), ("u=001", "u=1"), ("u=1;a=b; c, i;d", "u=1, i"),
    (#"a="x, u=0 \" \\", b=(1 -2.5 c;d ), e=:aGk=:, f=*g/h:i, j=(), u=6"#, "u=6"),
  ])
  func readsTheUrgencyAndIncremental(value: String, expected: String) {
    #expect(Priority(parsing: value.utf8)?.headerValue == expected)
  }

  @Test(arguments: ["u=8", "u=-1", "u=256", "u=999999999999999", "u", "u=1.0", "u=a", #"u="1""#, "u=(1)", "u=1, u=9"])
  func anUrgencyOutOfRangeOrOfAnotherTypeKeepsItsDefault(value: String) {
    #expect(Priority(parsing: "\(value), i".utf8)?.headerValue == "u=3, i")
  }

  @Test func incrementalMustBeABoolean() {
    #expect(Priority(parsing: "u=1, i=1".utf8)?.headerValue == "u=1")
  }

  @Test(arguments: [
    "U=1", "u=", "u =1", "u= 1", "u=1,", ",u=1", "u=1,,i", "u=1 i", "u=1;", "1u", "u=-", "u=1.", "u=1.2345", "i=?2",
    "u=1234567890123456", #"a="b"#, #"a="\b""#, "a=\"é\"", "a=(1", "a=(1,2)", "a=((1))", "a=:b", "u=1\0",
  ])
  func aMalformedValueIsNoPriority(value: String) {
    #expect(Priority(parsing: value.utf8) == nil)
  }

  @Test func theLinesOfTheHeaderCountTogether() {
    var fields = Fields()
    #expect(fields.priority == nil)
    fields.append("PRIORITY", "u=2")
    fields.append("priority", "i")
    #expect(fields.priority == Priority(urgency: 2, isIncremental: true))
  }
}
