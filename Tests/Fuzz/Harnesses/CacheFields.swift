import FoundationEssentials
import SallyportWire

@testable import SallyportClient

private let page = URL(filePath: "/")
private let received = 1_800_000_000

/// Checks the caching rules. Each line is a header of the response, or after `>`, one of the request.
func checkCaching(_ input: [UInt8]) throws {
  var response = Response(url: page)
  var request = Request(url: page)
  for line in input.split(separator: .lineFeed) {
    let isOfRequest = line.first == UInt8(ascii: ">")
    guard case (let name, let value?) = Array(line.dropFirst(isOfRequest ? 1 : 0)).text.halves(at: ":"), name.isToken
    else { continue }
    if isOfRequest { request.headers.add(name, value) } else { response.headers.add(name, value) }
  }
  func store(_ response: Response) -> StoredResponse? {
    StoredResponse(response, to: request, sentAs: request.headers, requested: received - 1, received: received)
  }
  guard let stored = store(response) else { return }
  let asked = request.headers
  try require(stored.matches(asked), "a response matches its own request")
  try require(stored.headers["Set-Cookie"] == nil, "no cookie is stored")

  var forbidden = response
  var stranger = asked
  forbidden.headers.add("Cache-Control", "No-Store")
  try require(store(forbidden) == nil, "no other line hides no-store")
  stranger.add("Authorization", "another")
  try require(!stored.matches(stranger), "one user's response is not another's")

  let later = received + 3600
  let control = CacheControl(ofRequest: asked)
  let isFresh = stored.freshness.satisfies(control, at: received)
  let staysFresh = stored.freshness.satisfies(control, at: later)
  try require(stored.freshness.age(at: later) > 3600, "a response ages")
  try require(isFresh || !staysFresh, "what is stale stays stale")
  let kept = StoredResponse(try JSONDecoder().decode(StoredResponse.Record.self, from: stored.record.json))
  try require(kept.record == stored.record, "its JSON holds all of it")
  try require(kept.matches(asked) && kept.freshness.satisfies(control, at: later) == staysFresh, "it can be stored")
  let confirmed = stored.refreshed(by: response.headers, requested: later, received: later)
  try require(confirmed?.conditions == stored.conditions, "its own fields confirm it")

  if let positions = asked["Range"].flatMap(ByteRange.init)?.positions(inBodyOf: input.count) {
    try require(positions.lowerBound >= 0 && positions.upperBound <= input.count, "a range stays within the body")
  }
}

/// Checks the parser of challenges. Each line is a value of `WWW-Authenticate`.
func checkChallenges(_ input: [UInt8]) throws {
  func challenges(in lines: [[UInt8]]) -> [Challenge] {
    let fields = HeaderFields(lines.map { HeaderFields.Field(name: "WWW-Authenticate", value: $0.text) })
    return Challenge.all(
      in: fields, from: Origin(scheme: .https, server: Endpoint(.name("a.test"), port: 443)),
      among: [.negotiate, .basic])
  }
  let lines = input.split(separator: .lineFeed).map(Array.init)
  let found = challenges(in: lines + [Array("Negotiate".utf8)])
  try require(found.first?.method == .negotiate, "no other line hides a challenge")
  for challenge in found {
    guard let realm = challenge.realm else { continue }
    let quoted = realm.utf8.flatMap { "\"\\".utf8.contains($0) ? [UInt8(ascii: "\\"), $0] : [$0] }
    let again = challenges(in: [Array("\(challenge.method) realm=\"".utf8) + quoted + [UInt8(ascii: "\"")]])
    try require(again.map(\.realm) == [realm], "a realm is read as it is quoted")
  }
}
