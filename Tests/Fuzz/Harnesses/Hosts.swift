import FoundationEssentials
import Glibc
import SallyportPolicy
import SallyportWire

@testable import SallyportClient

func checkHost(_ input: [UInt8]) throws {
  let host = Host(input.span)
  let uppercase = input.map { $0.isLetter ? $0 & ~0x20 : $0 }
  try require(host == Host(uppercase.span), "letter case means nothing")
  var address = in_addr()
  if !input.contains(0), inet_pton(AF_INET, input.text, &address) == 1 {
    try require(host == .address(IPAddress(v4: UInt32(bigEndian: address.s_addr))), "an address is the C library's")
  }
  if let host { try checkNormalForm(of: host) }
  for port in [nil, UInt16(443)] {
    guard let endpoint = Endpoint(input.span, defaultPort: port) else { continue }
    try checkNormalForm(of: endpoint.host)
    try require(endpoint.port != 0 && Endpoint(endpoint.description) == endpoint, "normalising twice changes nothing")
  }
}

private func checkNormalForm(of host: Host) throws {
  try require(Host(host.description) == host, "normalising twice changes nothing")
  switch host {
  case .name(let name):
    var address = in_addr()
    try require(inet_aton(name, &address) == 0, "no resolver takes a name for an address")
    let labels = name.utf8.split(separator: UInt8(ascii: "."), omittingEmptySubsequences: false)
    try require(name.utf8.count <= 253 && labels.allSatisfy { (1...63).contains($0.count) }, "a name fits the DNS")
    try require(
      name.utf8.allSatisfy { ($0.isLetter && !$0.isUppercase) || $0.isDigit || "-_.".utf8.contains($0) },
      "a name needs no escaping")
  case .address(let address):
    try require(address.scope == (address.embeddedV4 ?? address).scope, "translation hides no address")
  }
}

func checkPattern(_ input: [UInt8]) throws {
  guard let pattern = HostPattern(input.text) else { return }
  try require(HostPattern(pattern.description) == pattern, "normalising twice changes nothing")
  switch pattern {
  case .exact(let host): try require(pattern.matches(host), "a host matches itself")
  case .below(let suffix):
    try require(
      pattern.matches(.name("a.\(suffix)")) && !pattern.matches(.name(suffix)) && !pattern.matches(.name("a\(suffix)")),
      "a wildcard matches only below its suffix")
  case .range(let range):
    let before = IPAddress(bits: range.first.bits &- 1)
    try require(pattern.matches(.address(range.first)), "a range holds its first address")
    try require(range.first.bits == 0 || !pattern.matches(.address(before)), "a range begins there")
  case .any: try require(input.text == "*", "only a star matches all")
  }
}

/// The input is a request's target for the gateway, and a redirect's `Location` for the client.
struct TargetHarness {
  private nonisolated(unsafe) static let pool = BlockPool()

  func check(_ input: [UInt8]) throws {
    for method in ["OPTIONS", "CONNECT"] {
      let text = Array("\(method) ".utf8) + input + " HTTP/1.1\r\n\r\n".utf8
      guard let (head, _) = try? RequestHead.parse(text.span), let target = head.target else { continue }
      try checkNormalForm(of: target.host)
      let next = try forwarded(head)
      try require(next.target == target && next.path.equals(head.path), "the next hop reads the same target")
    }
    guard let page = URL(string: "https://a.test/b/c?d#e"),
      let redirected = Self.following(input.text, from: Request(url: page, headers: ["Authorization": "secret"])),
      let target = try? HTTPURL(redirected.url)
    else { return }
    try checkNormalForm(of: target.host)
    // What one server wrote is the base for the next.
    for next in [redirected, Self.following("f", from: redirected)].compactMap(\.self) {
      let origin = try? HTTPURL(next.url).origin.description
      try require(next.headers["Authorization"] == nil || origin == "https://a.test", "a secret stays with its origin")
      try require(next.url.credential == nil || origin == target.origin.description, "so does a password")
    }
    try require(HTTPURL(redirected.url.secured).host == target.host, "HSTS keeps the host")
    let read = try forwarded(RequestHead("GET", target))
    try require(
      read.target == target.origin.server && String(read.path) == target.path,
      "the gateway reads the target that the client means")
  }

  private static func following(_ location: String, from request: Request) -> Request? {
    request.following(Response(url: request.url, status: 302, headers: ["Location": location]))
  }

  private func forwarded(_ head: RequestHead) throws -> RequestHead {
    var output = ByteQueue(pool: Self.pool)
    _ = head.encode(forProxy: true, into: &output)
    return try RequestHead.parse(output.bytes).0
  }
}
