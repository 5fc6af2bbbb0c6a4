import SallyportWire
import Testing

struct IPAddressTests {
  @Test(arguments: [
    ("10.1.2.3", "10.1.2.3"), ("0.0.0.0", "0.0.0.0"), ("255.255.255.255", "255.255.255.255"),
    ("2001:0DB8:0:0:0:0:0:1", "2001:db8::1"), ("::", "::"), ("::ffff:10.1.2.3", "10.1.2.3"),
    ("::FFFF:a01:203", "10.1.2.3"),
  ])
  func hasOneSpelling(written: String, normal: String) throws {
    let address = try #require(IPAddress(written))
    #expect(address.description == normal)
    #expect(address == IPAddress(normal))
  }

  @Test(arguments: [
    "", "1.2.3", "1.2.3.4.5", "1.2.3.256", "010.1.2.3", "1..2.3", "1.2.3.", "0x7f.0.0.1", " 1.2.3.4", "[::1]",
    "fe80::1%eth0", "::1\0", ":::", "1:2:3:4:5:6:7:8:9",
  ])
  func refuses(text: String) {
    #expect(IPAddress(text) == nil)
  }

  @Test(arguments: [
    (AddressScope.unspecified, ["0.0.0.0", "0.1.2.3", "::"]),
    (.loopback, ["127.0.0.1", "127.255.0.9", "::1", "::ffff:127.0.0.1", "64:ff9b::7f00:1", "2002:7f00:1::"]),
    (.linkLocal, ["169.254.0.1", "169.254.255.255", "fe80::1", "febf::1"]),
    (.multicast, ["224.0.0.1", "239.255.255.255", "255.255.255.255", "ff02::1"]),
    (.private, ["10.0.0.1", "172.16.0.0", "172.31.255.255", "192.168.1.1", "100.64.0.1", "fd00::1", "2001:db8::1"]),
    (.public, ["11.0.0.1", "172.15.255.255", "172.32.0.0", "100.128.0.0", "2a00::1", "64:ff9b::b00:1"]),
  ])
  func knowsItsScope(scope: AddressScope, addresses: [String]) {
    for address in addresses { #expect(IPAddress(address)?.scope == scope, "\(address)") }
  }

  @Test func takesBracketsBesideAPort() throws {
    #expect(try SocketAddress(#require(IPAddress("::1")), port: 443).description == "[::1]:443")
    #expect(SocketAddress(IPAddress(v4: 0x0A00_0001), port: 80).description == "10.0.0.1:80")
  }
}

struct IPRangeTests {
  @Test(arguments: [
    ("10.1.0.0/16", "10.1.0.0", "10.1.255.255"), ("0.0.0.0/0", "0.0.0.0", "255.255.255.255"),
    ("10.1.2.3", "10.1.2.3", "10.1.2.3"), ("fd00::/112", "fd00::", "fd00::ffff"),
  ])
  func spansFirstToLast(text: String, first: String, last: String) throws {
    let range = try #require(IPRange(text))
    #expect([range.description, range.first.description, range.last.description] == [text, first, last])
    #expect(range.contains(range.first) && range.contains(range.last))
    #expect(!range.contains(IPAddress(bits: range.first.bits - 1)))
    #expect(!range.contains(IPAddress(bits: range.last.bits + 1)))
  }

  @Test(arguments: ["", "/", "10.1.2.3/16", "10.0.0.0/33", "::/129", "10.0.0.0/", "10.0.0.0/-1", "10.0.0.0/255", "a/8"])
  func refuses(text: String) {
    #expect(IPRange(text) == nil)
  }

  @Test func keepsTheFamiliesApart() throws {
    #expect(try !#require(IPRange("::/0")).contains(IPAddress(v4: 0x0A00_0001)))
    #expect(try !#require(IPRange("0.0.0.0/0")).contains(IPAddress(bits: 1)))
    #expect(IPRange("::ffff:10.0.0.0/104")?.description == "10.0.0.0/8")
  }
}
