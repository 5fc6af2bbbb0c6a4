import FoundationEssentials
import SallyportDeviceProtocol
import Testing

@Suite struct DeviceProtocolTests {
  @Test(arguments: [
    (DeviceEndpoint.activate, "POST activate"), (.routes, "GET routes"), (.configuration, "GET configuration"),
    (.vouch, "POST vouch"),
    (.renew, "POST renew"), (.unlock, "POST unlock"), (.confirmWipe, "POST wiped"), (.authToken, "POST auth-token"),
    (.deactivate, "POST deactivate"),
    (.openChannel, "POST push/channels"), (.closeChannel(token: "t"), "DELETE push/channels/t"),
    (.channelEvents(token: "t"), "GET push/channels/t/events"), (.acknowledge(token: "t"), "POST push/channels/t/ack"),
  ])
  func anEndpointIsFoundAtItsPath(endpoint: DeviceEndpoint, line: String) {
    let parts = line.split(separator: " ")
    #expect(endpoint.method == parts[0])
    #expect(endpoint.path == "/.well-known/sallyport/" + parts[1])
    #expect(DeviceEndpoint(segments: parts[1].split(separator: "/").map(String.init)) == endpoint)
  }

  @Test(arguments: [[], ["push"], ["renew", "now"], ["push", "channels", "t", "other"], ["push", "other", "t"]])
  func otherPathsAreNoEndpoints(segments: [String]) {
    #expect(DeviceEndpoint(segments: segments) == nil)
  }

  @Test(arguments: SallyportHeader.allCases) func aHeadersTwoSpellingsAgree(header: SallyportHeader) {
    #expect("\(header.name)".lowercased() == "\(header.lowercaseName)")
  }

  @Test func proxyStatusIsFoundAmongOtherProxiesMembers() {
    let status = ProxyStatus(error: "http_request_denied", details: "not_allowed")
    #expect(status.value == #"sallyport; error=http_request_denied; details="not_allowed""#)
    let decoy = #"squid; details="a, sallyport; details=b""#
    #expect(ProxyStatus(parsing: [decoy, "sallyport-agent; details=c, " + status.value]) == status)
    #expect(ProxyStatus(parsing: [decoy, "sallyport; error=dns_error"]) == nil)
  }

  @Test func aTimestampHasMillisecondsAndIsInUTC() throws {
    let timestamp = Timestamp(unixTime: 1_800_000_000)
    let json = try JSONEncoder().encode(timestamp)
    #expect(String(decoding: json, as: UTF8.self) == #""2027-01-15T08:00:00.000Z""#)
    #expect(try JSONDecoder().decode(Timestamp.self, from: json) == timestamp)
    #expect(Timestamp(text: "soon") == nil)
  }

  @Test func aViewMayHaveAnUnknownStateAndLackOptionalMembers() throws {
    let json = #"{"state":"new","user":"erin","gatewayAuthorities":[],"renewAfter":"","certificateExpires":"","x":1}"#
    #expect(try JSONDecoder().decode(DeviceView.self, from: Data(json.utf8)).state.rawValue == "new")
  }

  @Test(arguments: [("7", 7), (#""7""#, 7), (#""seven""#, nil)] as [(String, Int?)])
  func anAcknowledgedIDIsANumberOrText(json: String, id: Int?) throws {
    #expect(try JSONDecoder().decode(AcknowledgementRequest.self, from: Data(#"{"id":\#(json)}"#.utf8)).id == id)
  }

  @Test(arguments: [1, 7, 1000]) func eventsAreParsedHoweverTheyAreSplit(chunkSize: Int) throws {
    let events = [ServerSentEvent(.message, id: "3", data: Array("aGk=".utf8)), .channelClosed, .channelClosedByWipe]
    let text = "event: message\nid: 3\ndata: aGk=\n\nevent: closed\ndata: \n\nevent: closed\ndata: wiped\n\n"
    #expect(events.flatMap(\.bytes) == Array(text.utf8))
    let bytes = Array((": a comment\n\n" + text + "data: cut").utf8)
    var parser = ServerSentEventParser(sizeLimit: 100)
    var parsed: [ServerSentEvent] = []
    for start in stride(from: 0, to: bytes.count, by: chunkSize) {
      parser.append(bytes[start...].prefix(chunkSize))
      while let event = try parser.next() { parsed.append(event) }
    }
    #expect(parsed == events)
  }
}
