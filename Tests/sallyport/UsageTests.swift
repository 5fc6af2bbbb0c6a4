import SallyportClient
import TestSupport
import Testing

@testable import sallyport

struct UsageTests {
  let scratch: Scratch

  init() throws { scratch = try Scratch() }

  @Test func version() throws {
    let line = try scratch.run("sallyport --version")
    let form = /sallyport 0\.2\.0 \(commit ([0-9a-f]{12,}(-dirty)?|unknown);( [\w-]+ \d+(\.\d+)+[,)]){10}\n/
    #expect(line.wholeMatch(of: form) != nil, "\(line)")
    #expect(Sallyport.version == Device.libraryVersion)
  }

  @Test(arguments: ["--help", "help", "init --help", "check -h", "token --help", "token new --help", "help token new"])
  func helpHasAnExampleAndDoesNothingElse(words: String) throws {
    #expect(try scratch.run("sallyport \(words)").contains("Example:\n  sallyport "))
    #expect(try scratch.run("ls").isEmpty)
  }

  @Test(arguments: [
    ("", "Usage: sallyport COMMAND"), ("chekc", #"did you mean "check""#), ("--verison", #"did you mean "--version""#),
    ("token", "token new"), ("token nwe a", #"did you mean "token new""#),
    ("check --confg a", #"did you mean "--config""#),
    ("check --config", "needs a value"), ("check --config --json", "needs a value"),
    ("check --config=", "needs a value"),
    ("check --json=1", "takes no value"), ("check --config a --config b", "given twice"),
    ("check a.yaml", #"unexpected argument "a.yaml""#), ("token new", "USER is missing"),
    ("token new ''", "USER is empty"),
    ("init --host https://a.test", "leave out scheme and port"), ("check", "sallyport.yaml: cannot read"),
    ("activate", "--gateway is missing"), ("activate --gateway a --app b --store c", "--user is missing"),
    ("activate --gateway a --user b --store c", "--key is missing"),
    ("activate --with a --store b", "--app is missing"),
    ("activate --with a --app b --store c --gateway d", "takes no --gateway"),
    ("activate --with a --app b --store c --user d", "takes no --user"),
    ("activate --with a --app b --store c --key d", "takes no --key"),
    ("activate --with a --app b --store c --proxy-cacert d", "takes no --proxy-cacert"),
    ("activate --with . --app b --store ./", "the same folder"), ("service call a", "METHOD is missing"),
    ("service call a b --timeout soon", "--timeout takes"), ("service provide a --max-size much", "--max-size takes"),
  ])
  func wrongUsageExitsWithTwo(words: String, phrase: String) throws {
    let outcome = try scratch.shell("sallyport \(words)")
    #expect(outcome.status == 2 && outcome.output.isEmpty)
    #expect(outcome.errors.contains(phrase))
  }

  @Test func anUnknownCommandIsAnsweredWithEachCommandOnce() throws {
    #expect(try scratch.shell("sallyport zzzzzzzz").errors.ranges(of: "device,").count == 1)
  }

  @Test func aResultThatCannotBeWrittenIsAFailure() throws {
    let outcome = try scratch.shell("sallyport token new alice >&-")
    #expect(outcome.status == 1 && outcome.errors.contains("cannot write the result"))
  }
}
