import FoundationEssentials
import SallyportClient
import TestSupport
import Testing

@Suite struct FileURLTests {
  private let scratch: Scratch

  init() throws {
    scratch = try Scratch()
  }

  @Test func aDownloadGoesToTheFileThatTheURLNames() async throws {
    let name = "a b%20é?#.txt"
    let session = RespondingSession(.init(body: "content")).session
    try await session.download(from: RespondingSession.url, to: URL(filePath: scratch.path(name)))
    #expect(try scratch.text(name) == "content")
  }

  @Test(arguments: [
    ("file:///a/b%20c", nil, "/a/b c"), ("file://LocalHost/a", nil, "/a"), ("b", "file:///a/", "/a/b"),
  ])
  func aFileURLGivesItsPath(text: String, base: String?, expected: String) throws {
    let url = try #require(URL(string: text, relativeTo: base.flatMap { URL(string: $0) }))
    let path: String? = if case .path(let path) = try FileLocation(fileURL: url) { path } else { nil }
    #expect(path == expected)
  }

  @Test(arguments: ["https://app.test", "file://other.test", "", "file:///missing%00"])
  func aURLThatIsNotALocalFilesIsRefusedBeforeAnyRequest(prefix: String) async throws {
    let url = try #require(URL(string: prefix + scratch.path("file")))
    let server = RespondingSession()
    let request = Request(url: RespondingSession.url)

    #expect(await clientErrorCode { try await server.session.download(for: request, to: url) } == .badRequest)
    #expect(await clientErrorCode { try await server.session.upload(for: request, fromFile: url) } == .badRequest)
    #expect(await clientErrorCode { try Trust(contentsOf: url) } == .badRequest)
    #expect(server.requests.all.isEmpty)
  }

  @Test func authoritiesAreReadFromAFileURL() throws {
    try scratch.makeCertificate("ca")
    let trust = try Trust(contentsOf: URL(filePath: scratch.path("ca.pem")), includesSystem: true)
    #expect(try trust == Trust(pem: scratch.text("ca.pem"), includesSystem: true))
  }

  @Test func theOlderDownloadCallsCanStillBeNamedWithoutArguments() async throws {
    let server = RespondingSession(.init(body: "one"), .init(body: "two"))
    let onSession = server.session.download(for:to:)
    let onTask = server.task().download(to:)
    _ = try await onSession(Request(url: RespondingSession.url), .path(scratch.path("one")))
    _ = try await onTask(.path(scratch.path("two")))
    #expect(try [scratch.text("one"), scratch.text("two")] == ["one", "two"])
  }
}
