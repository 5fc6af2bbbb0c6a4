/// An `external_acl_type` whose program is one of Squid's own that test whether the user is in a group.
struct GroupHelper {
  private static let ldapPrograms: Set = ["ext_ldap_group_acl", "squid_ldap_group"]
  private static let kerberosPrograms: Set = ["ext_kerberos_ldap_group_acl", "squid_kerb_ldap"]
  private static let unixPrograms: Set = ["ext_unix_group_acl", "squid_unix_group"]
  private static let windowsPrograms: Set = ["ext_wbinfo_group_acl", "wbinfo_group.pl", "ext_ad_group_acl"]
  /// The format codes for the name of the user who has authenticated.
  private static let userCodes: Set = ["%LOGIN", "%ul", "%un"]

  /// The groups on the program's own command line.
  private(set) var groups: [String] = []
  /// Whether it also tests the groups that an `acl` line gives it.
  private(set) var takesGroups = true

  /// Reads the words after the type's name. Returns nil unless it is certain what the program tests.
  init?(_ words: ArraySlice<String>) {
    guard let start = words.firstIndex(where: { $0.hasPrefix("/") }) else { return nil }
    let format = words[..<start].filter { $0.hasPrefix("%") && $0 != "%DATA" }
    guard format.count == 1, Self.userCodes.contains(format[0]) else { return nil }
    let program = String(words[start].split(separator: "/").last ?? "")
    let options = words[(start + 1)...]
    let named = Self.values(of: "-g", in: options)

    if Self.ldapPrograms.contains(program) {
      let filters = Self.values(of: "-f", in: options)
      guard filters.count == 1, Self.testsWholeGroupName(filters[0]) else { return nil }
    } else if Self.kerberosPrograms.contains(program) {
      // These two name groups in hexadecimal.
      guard !options.contains(where: { $0.hasPrefix("-t") || $0.hasPrefix("-T") }) else { return nil }
      groups = named.flatMap { $0.split(separator: ":") }.map { entry in String(entry.prefix { $0 != "@" }) }
      takesGroups = named.isEmpty
    } else if Self.unixPrograms.contains(program) {
      groups = named
    } else if !Self.windowsPrograms.contains(program) {
      return nil
    }
  }

  /// Whether an LDAP filter has the group, and only as a whole value. `cn=proxy-%g` tests a group of another name.
  private static func testsWholeGroupName(_ filter: String) -> Bool {
    let values = filter.split(omittingEmptySubsequences: false) { "=,()".contains($0) }
    let withGroup = values.filter { $0.contains("%g") || $0.contains("%a") }
    return !withGroup.isEmpty && withGroup.allSatisfy { $0.count == 2 }
  }

  /// Returns the values of an option, which may be attached to it or follow it.
  private static func values(of option: String, in words: ArraySlice<String>) -> [String] {
    words.indices.filter { words[$0].hasPrefix(option) }.compactMap { index in
      words[index] == option ? words[(index + 1)...].first : String(words[index].dropFirst(option.count))
    }
  }
}
