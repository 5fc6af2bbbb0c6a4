import Testing

@testable import SallyportClient
@testable import SallyportDeviceCore

@Suite struct MachineDescriptionTests {
  @Test(arguments: [
    ("NAME=Debian\nPRETTY_NAME=\"Debian GNU/Linux 12 (bookworm)\"\nID=debian\n", "Debian GNU/Linux 12 (bookworm)"),
    ("# PRETTY_NAME=old\r\nPRETTY_NAME='Gentoo \\ Linux'\r\n", "Gentoo \\ Linux"),
    ("PRETTY_NAME=\"Fedora \\\"Rawhide\\\"\"", "Fedora \"Rawhide\""),
    ("PRETTY_NAME=Alpine", "Alpine"),
    ("PRETTY_NAME=\"\"", "Linux"),
    ("", "Linux"),
  ])
  func theSystemIsThePrettyNameOfOSRelease(text: String, expected: String) {
    #expect(MachineDescription(hostName: "laptop", osRelease: text).os == expected)
  }

  @Test func theIDIsAKeyedDigestOfTheMachines() {
    let text = "0123456789abcdef0123456789abcdef\n"
    let id = MachineDescription(hostName: "", osRelease: "", machineID: text).id
    // Another value would part the apps that are activated later from those that a gateway knows.
    #expect(id == "yeWZrBbr352ajCJhUx8Nk0BjR/FCgor/BIn+j9A5X/A=")
  }

  @Test(arguments: ["", "\n", "uninitialized\n", String(repeating: "0", count: 32)])
  func aMachineWithoutAnIDReportsNone(text: String) {
    #expect(MachineDescription(hostName: "", osRelease: "", machineID: text).id == nil)
  }

  @Test func anOddHostNameIsMadeOneThatAGatewayTakes() {
    let names = ["", "a\u{1B}b\n", String(repeating: "é", count: 40)].map {
      MachineDescription(hostName: $0, osRelease: "").name
    }
    #expect(names == [nil, "a b", String(repeating: "é", count: 32)])
  }
}
