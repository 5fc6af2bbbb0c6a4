import Testing

@testable import SallyportKerberos

struct PACAccountTests {
  /// A UPN_DNS_INFO with no UPN and no domain, the name `al` at 20, and a SID of two bytes at 24.
  let info: [UInt8] = [0, 0, 0, 0, 0, 0, 0, 0, 2, 0, 0, 0, 4, 0, 20, 0, 2, 0, 24, 0, 97, 0, 108, 0, 1, 5]

  @Test func theNameIsReadAndTheSIDTellsAccountsApart() {
    let account = PACAccount(info, realm: "AD.TEST")
    #expect(account?.principal.description == "al@AD.TEST")
    #expect(account != PACAccount(info.dropLast() + [6], realm: "AD.TEST"))
  }

  @Test func theShorterFormAndAnyTruncationNameNobody() {
    var unflagged = info
    unflagged[8] = 1
    #expect(PACAccount(unflagged, realm: "AD.TEST") == nil)
    for length in info.indices { #expect(PACAccount(Array(info[..<length]), realm: "AD.TEST") == nil) }
  }
}
