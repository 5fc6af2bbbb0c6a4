import SallyportPolicy
import SallyportWire
import TestSupport

/// Checks that no reading of a path that is allowed lies under a prefix that is closed.
struct PathHarness {
  private let policy: AccessPolicy
  private let target: MatchedTarget

  init() {
    let everyone = Audience(isEveryone: true)
    let entries = [PathRule(prefix: "/a", audience: Audience()), PathRule(prefix: "/a/b", audience: everyone)]
    let rule = Rule(host: .any, audience: everyone, isTerminated: true, paths: PathRules(entries.compactMap(\.self)))
    policy = AccessPolicy(accessList: AccessList(rules: [rule]))
    target = policy.accessList.match(RequestTarget(Endpoint(.name("a.test"), port: 443), scheme: .https))
  }

  func check(_ input: [UInt8]) throws {
    let path = [UInt8(ascii: "/")] + input.prefix(200)
    var request = RequestHead()
    request.pathRange = request.fields.store(path.span)
    guard policy.decide(target, for: Identity(user: "a"), askingFor: RequestedResource(request)).denial == nil else {
      return
    }
    let isClosed = PathReadings.all(of: path).contains {
      PathReadings.isPath($0, under: "/a") && !PathReadings.isPath($0, under: "/a/b")
    }
    try require(!isClosed, "an allowed path is allowed however it is read")
  }
}
