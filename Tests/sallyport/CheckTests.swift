import TestSupport
import Testing

struct CheckTests {
  let scratch: Scratch

  init() throws {
    scratch = try Scratch()
    try scratch.run("sallyport init")
  }

  @Test func aWarningGoesToStandardErrorAndStillPasses() throws {
    let outcome = try scratch.shell("sed -i 's/SSLv3, //' sallyport.yaml; sallyport check")
    #expect(outcome.status == 0 && outcome.output.hasPrefix("sallyport.yaml is valid.\n"))
    #expect(outcome.errors.hasPrefix("warning: sallyport.yaml:"))
  }

  @Test func anErrorStartsWithFileAndLine() throws {
    let outcome = try scratch.shell("sed '1i wokers: 2' sallyport.yaml > bad.yaml; sallyport check --config=bad.yaml")
    #expect(outcome.status == 2 && outcome.output.isEmpty)
    #expect(outcome.errors == "bad.yaml:1: unknown key \"wokers\"; did you mean \"workers\"?\n")
  }
}
