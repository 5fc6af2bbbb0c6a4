import FoundationEssentials
import Glibc
import SallyportWire

@testable import SallyportClient

private let pages: [HTTPURL] = [
  "https://www.shop.example.com/a/b?c/d", "http://shop.example.com/", "https://a.co.uk/", "https://192.0.2.1/",
  "https://example.org/a/b", "https://b.co.uk/",
].compactMap { try? URL(string: $0).map(HTTPURL.init) }
/// The owner of each of `pages`, as a number.
private let owners: [Int] = [0, 0, 1, 2, 3, 4]

/// The first byte picks the page, and the rest is its `Set-Cookie` line.
func checkCookie(_ input: [UInt8]) throws {
  let index = Int(input.first ?? 0) % pages.count
  let now = Date(timeIntervalSince1970: 1_800_000_000)
  let page = pages[index]
  let line = Array(input.dropFirst())
  guard let cookie = Cookie(FieldValue(bytes: line.span), from: page, at: now) else { return }

  func reaches(_ other: HTTPURL) -> Bool {
    cookie.isSent(to: HTTPURL(origin: other.origin, path: cookie.path))
  }
  try require(reaches(page) || cookie.path.utf8.contains(UInt8(ascii: "?")), "a cookie goes back to its host")
  for (other, owner) in zip(pages, owners) where reaches(other) {
    try require(owner == owners[index], "a cookie stays within its site")
    try require(!cookie.isSecure || other.origin.scheme == .https, "a secure cookie needs TLS")
  }
  try require(cookie.expires ?? now <= now + 400 * 86400, "a cookie's life is bounded")
  if cookie.name.utf8.map(\.lowercased).starts(with: "__host-".utf8) {
    try require(cookie.isSecure && cookie.isHostOnly && cookie.path == "/", "a prefix keeps its promise")
  }

  let fields = try HeaderFields([HeaderFields.Field(name: "Cookie", exactValue: cookie.pair)]).encoded()
  let again = Cookie(FieldValue(bytes: fields[fields.all[0].value]), from: page, at: now)
  try require(cookie.value.isEmpty || line.contains(cookie.exactValue.bytes), "a value keeps its bytes")
  try require(again.map { $0.pair == cookie.pair && $0.expires == nil } ?? true, "a pair holds no attribute")
  try require(JSONDecoder().decode(Cookie.self, from: JSONEncoder().encode(cookie)) == cookie, "it can be stored")
}

func checkDate(_ input: [UInt8]) throws {
  guard var time = unixTime(inCookieDate: input.text) else { return }
  var parts = tm()
  var text = [UInt8](repeating: 0, count: 64)
  gmtime_r(&time, &parts)
  try require((1601...9999).contains(parts.tm_year + 1900), "a year has four digits")
  for format in ["%a, %d %b %Y %T GMT", "%a %b %e %T %Y"] {
    let count = strftime(&text, 64, format, &parts)
    try require(unixTime(inHTTPDate: Array(text[..<count]).text) == time, "a date is read as the C library writes it")
  }
}
