import FoundationEssentials
import SallyportClient
import Testing

@Suite struct JSONBodyTests {
  private struct Note: Codable, Equatable {
    let noteID: Int
    var tags: [String] = []
  }

  private let url = RespondingSession.url

  @Test func aRequestCarriesItsValueAsJSON() throws {
    let encoder = JSONEncoder()
    encoder.outputFormatting = .sortedKeys
    encoder.keyEncodingStrategy = .convertToSnakeCase
    let request = try Request(url: url, json: Note(noteID: 7), encoder: encoder)

    #expect(request.method == "POST")
    #expect(request.headers == ["Content-Type": "application/json"])
    let body: Data = if case .data(let data) = request.body { data } else { Data() }
    #expect(String(decoding: body, as: UTF8.self) == #"{"note_id":7,"tags":[]}"#)

    let patch: HeaderFields = ["content-type": "application/merge-patch+json"]
    #expect(try Request(url: url, method: "PATCH", headers: patch, json: 1).headers == patch)
    #expect(throws: EncodingError.self) { try Request(url: url, json: Double.infinity) }
  }

  @Test func aResponseIsDecodedWithTheAppsDecoder() async throws {
    let decoder = JSONDecoder()
    decoder.dateDecodingStrategy = .secondsSince1970
    let session = RespondingSession(.init(status: 201, body: "[60]")).session
    let (dates, response) = try await session.decoded([Date].self, from: url, decoder: decoder)

    #expect(dates == [Date(timeIntervalSince1970: 60)])
    #expect(response.status == 201)
  }

  @Test func aStatusOfFailureIsAnErrorEvenIfItsBodyWouldDecode() async throws {
    let session = RespondingSession(.init(status: 404, body: "1")).session
    let secret = try #require(URL(string: "https://erin:secret@app.test/path?key=secret"))
    let error = await #expect(throws: ResponseError.self) { try await session.decoded(Int.self, from: secret) }

    #expect(error?.kind == .unexpectedStatus)
    #expect(error?.response.status == 404)
    #expect(error?.body == Data("1".utf8))
    #expect(error?.errorDescription == "https://app.test/path answered with status 404")
    #expect(error?.description == ResponseError(.unexpectedStatus, response: .init(url: url, status: 404)).description)
  }

  @Test(arguments: [
    (#"[{"tags":[]}]"#, "$[0].noteID is missing"), (#"[{"noteID":1,"tags":[2]}]"#, "at $[0].tags[0]: "),
    ("<html>", "at $: "), ("", "at $: "), (String(repeating: "[", count: 600), "at $: "),
  ])
  func aBodyThatCannotBeDecodedIsAnErrorThatSaysWhere(body: String, problem: String) async throws {
    let session = RespondingSession(.init(body: body)).session
    let error = try await #require(throws: ResponseError.self) { try await session.decoded([Note].self, from: url) }

    #expect(error.kind == .decodingFailed)
    #expect(error.body == Data(body.utf8))
    #expect(error.underlyingError is DecodingError)
    #expect(error.description.hasPrefix("\(url) answered with status 200 and a body that can't be decoded: \(problem)"))
  }

  @Test func aMessageOfEitherKindIsDecoded() throws {
    #expect(try WebSocket.Message.text("[1]").decoded([Int].self) == [1])
    #expect(try WebSocket.Message.data(Data("[2]".utf8)).decoded([Int].self) == [2])
    #expect(throws: DecodingError.self) { try WebSocket.Message.text("no").decoded(Int.self) }
  }
}
