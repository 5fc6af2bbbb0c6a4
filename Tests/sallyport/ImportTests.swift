import TestSupport
import Testing

/// The forms that a squid.conf can take. `test_squid_import.py` compares what is imported with real Squid.
struct ImportTests {
  private static let oneSite = "acl wiki dstdomain wiki.test\nhttp_access allow wiki\n"

  let scratch: Scratch

  init() throws {
    scratch = try Scratch()
    try scratch.run("sallyport init")
  }

  /// Imports into new.yaml, which must pass `check`, and returns the list.
  @discardableResult private func imported(_ text: String, options: String = "") throws -> String {
    try scratch.write("squid.conf", text)
    let result = try scratch.shell("sallyport import squid.conf \(options) > new.yaml")
    try #require(result.status == 0, "\(result.errors)")
    try scratch.run("sallyport check --config new.yaml")
    return result.errors
  }

  private func allows(_ target: String, _ identity: String = "--user ann") throws -> Bool {
    try scratch.shell("sallyport explain --config new.yaml \(target) \(identity)").status == 0
  }

  @Test func includesAreReadInOrderAndTheListNamesFileAndLine() throws {
    try scratch.run("mkdir conf.d")
    try scratch.write("conf.d/2.conf", "http_access allow sites\n")
    try scratch.write("conf.d/1.conf", "\ncache_mem 1 GB\nhttp_access deny vault")

    let list = try imported(
      "acl sites dstdomain \\\n  .corp.test\nacl vault dstdomain vault.corp.test\ninclude conf.d/*.conf\nicp_port 0\n")

    #expect(list.hasPrefix("conf.d/1.conf:2: cache_mem: the gateway has no cache\nsquid.conf:5: icp_port: "))
    #expect(try scratch.text("new.yaml").contains("#   conf.d/1.conf:2: cache_mem: "))
    #expect(try allows("corp.test") && allows("a.b.corp.test") && !allows("vault.corp.test"))
  }

  @Test(arguments: [
    "\u{FEFF}acl wiki dstdomain \\\r\nwiki.test\r\nhttp_access allow wiki", oneSite.replacing("\n", with: "\r"),
  ])
  func aFileFromAnotherSystemGivesTheSameResult(text: String) throws {
    try imported(Self.oneSite)
    let clean = try scratch.text("new.yaml")
    try imported(text)
    #expect(try scratch.text("new.yaml") == clean)
  }

  @Test(arguments: [
    "include absent/*.conf", "acl bad dstdomain \"absent\"\nhttp_access deny bad", "http_access deny undefined",
    "acl bad url_regex evil\nhttp_access deny bad", "acl day time 08:00-17:00\nhttp_access deny !day",
    "url_rewrite_program /usr/bin/squidGuard", "adaptation_access scanner allow all", "ssl_bump terminate all",
    "if ${process_number} = 1\nhttp_access deny all\nendif", "http_port 80 accel", "never_direct allow all",
    "external_acl_type t %SRC /usr/lib/squid/ext_unix_group_acl\nacl bad external t a\nhttp_access deny bad",
  ])
  func whatMayRefuseARequestIsListedAndKeepsItClosed(lines: String) throws {
    let list = try imported(lines + "\n" + Self.oneSite)
    #expect(try list.hasPrefix("squid.conf:") && !allows("wiki.test"))
  }

  @Test(arguments: [
    (#"ext_ldap_group_acl -b dc=corp -w s3cret -f "(&(uid=%u)(cn=%g))""#, "Staff"),
    ("ext_wbinfo_group_acl", "\"groups\""), ("ext_unix_group_acl -g Staff", ""),
    ("ext_kerberos_ldap_group_acl -p s3cret -g Ops:Staff@CORP.TEST", ""),
  ])
  func aHelpersGroupsAreKeptByName(helper: String, groups: String) throws {
    try scratch.write("groups", "Domain Admins\nStaff\n")
    let list = try imported(
      "external_acl_type t ttl=60 %LOGIN /usr/lib/squid/\(helper)\nacl staff external t \(groups)\n"
        + "http_access allow staff")

    #expect(try allows("wiki.test", "--user ann --group Staff") && !allows("wiki.test"))
    #expect(try !(list + scratch.text("new.yaml")).contains("s3cret"))
  }

  @Test func anLDAPFilterThatChangesTheGroupsNameOpensNothing() throws {
    let list = try imported(
      """
      external_acl_type t %LOGIN /usr/lib/squid/ext_ldap_group_acl -f "(&(cn=proxy-%g)(memberUid=%u))"
      acl admins external t admins
      http_access allow admins
      """)

    #expect(try list.contains("squid.conf:3:") && !allows("wiki.test", "--user ann --group admins"))
  }

  @Test(arguments: [("proto cache_object", true), ("url_regex wiki", false)])
  func onlyTheUsualManagerMatchesNoServer(definition: String, isOpen: Bool) throws {
    try imported("acl manager \(definition)\nhttp_access deny manager\n\(Self.oneSite)")

    #expect(try allows("wiki.test") == isOpen)
  }

  @Test func aValueThatIsLeftOutIsFoundByItsFileAndNumber() throws {
    try scratch.write("sites", "wiki.test\na.test,\nb.test,\n")

    let list = try imported("acl sites dstdomain \"sites\"\nhttp_access allow sites")

    #expect(list.contains(#"(value 2 of "sites", and 1 more)"#))
  }

  @Test func noSecretIsCopied() throws {
    try scratch.write("passwords", "ann:s3cret\n")
    let list = try imported(
      """
      cache_peer parent.test parent 3128 0 no-query login=gateway:s3cret
      login=gateway:s3cret
      cachemgr_passwd s3cret all
      acl users proxy_auth "passwords"
      never_direct allow all
      http_access allow users
      \(Self.oneSite)
      """)

    let configuration = try scratch.text("new.yaml")
    #expect(configuration.contains(#"via: {url: "http://parent.test:3128"}"#))
    #expect(!(list + configuration).contains("s3cret"))
  }

  @Test func aNameStaysText() throws {
    try imported(
      "configuration_includes_quoted_values on\nacl odd proxy_auth \"a \\\"b], #c\"\nhttp_access allow odd\n")
    #expect(try allows("wiki.test", "--user 'a \"b], #c'") && !allows("wiki.test", "--user a"))
  }

  @Test(arguments: [
    "deny: [vault.corp.test]\ndns:\n  stale: 5m\n  hosts: {old.test: 10.0.0.1}\n# The end\n",
    "deny: &closed [vault.corp.test]\ndirect: *closed\ndns: {stale: 5m, hosts: {old.test: 10.0.0.1}}\n",
  ])
  func anExistingConfigurationKeepsAllButItsServers(addition: String) throws {
    try scratch.write("sallyport.yaml", scratch.text("sallyport.yaml") + addition)
    try scratch.write("hosts", "10.0.0.2 wiki\n")

    try imported(
      "append_domain .corp.test\ndns_nameservers 10.0.0.53\nhosts_file hosts\n"
        + "acl corp dstdomain .corp.test\nhttp_access allow corp",
      options: "--config sallyport.yaml")

    let text = try scratch.text("new.yaml")
    for kept in ["5m", "old.test", #""wiki.corp.test": "10.0.0.2""#, "10.0.0.53:53"] { #expect(text.contains(kept)) }
    #expect(text.contains("# The end") == addition.contains("# The end"))
    #expect(try allows("wiki") && !allows("vault") && !allows("127.0.0.1:8000", "--user ann --group staff"))
  }

  @Test func outOverwritesNothing() throws {
    try scratch.write("squid.conf", Self.oneSite)
    let before = try scratch.text("sallyport.yaml")

    let result = try scratch.shell("sallyport import squid.conf --out sallyport.yaml")

    #expect(result.status == 1 && result.errors.contains("already exists"))
    #expect(try scratch.text("sallyport.yaml") == before)
  }

  @Test(arguments: [
    ("", "no directive"), ("listen: 0.0.0.0:8443", "no directive"), ("a\0c\0l\0", "not UTF-8"),
    ("include squid.conf", "nested more than 16"), ("if true\nhttp_access deny all", "no `endif`"),
  ])
  func whatIsNoSquidConfIsAnError(text: String, phrase: String) throws {
    try scratch.write("squid.conf", text)
    let result = try scratch.shell("sallyport import squid.conf")
    #expect(result.status == 2 && result.output.isEmpty && result.errors.contains(phrase))
  }
}
