/// The name of a column, as the exports of Active Directory, Entra ID, Okta and Google Workspace, and people, write it.
struct ColumnHeading {
  /// The names of columns that hold logins. Where a header has several, the earliest of these counts.
  static let userWords: [String] = [
    "user", "username", "userid", "login", "upn", "userprincipalname", "email", "emailaddress", "mail", "users",
    "samaccountname", "userlogonname", "logonname", "loginname", "signinname", "accountname", "uid", "primaryemail",
    "primaryemailaddress", "primarysmtpaddress", "memberemail", "useremail", "workemail", "name",
  ]
  private static let groupWords: Set<String> = ["group", "groups", "memberof"]
  /// The names of columns that aren't read, but show that a row is a header.
  private static let otherWords: Set<String> = [
    "id", "objectid", "objectguid", "sid", "dn", "cn", "sn", "distinguishedname", "displayname", "fullname",
    "firstname", "lastname", "givenname", "surname", "department", "dept", "title", "jobtitle", "description",
    "employeeid", "employeenumber", "phone", "usertype", "orgunitpath",
  ]
  /// The known words that a list without a header may have as the names of groups.
  private static let likelyGroupNames: Set<String> = [
    "user", "users", "mail", "email", "login", "phone", "active", "enabled", "disabled", "status",
  ]

  /// The name in lower case, with only its letters and digits, and without remarks such as `[Required]` or a prefix
  /// such as `profile.`.
  let word: String

  init(_ cell: String) {
    var name = cell.lowercased().prefix { $0 != "[" && $0 != "(" }
    for prefix in ["profile.", "user."] where name.hasPrefix(prefix) && !name.contains("@") {
      name = name.dropFirst(prefix.count)
    }
    word = String(name.filter { $0.isLetter || $0.isNumber })
  }

  var namesUsers: Bool { Self.userWords.contains(word) }
  var namesAddresses: Bool { word.contains("mail") || word.contains("smtp") }
  /// Whether the column holds groups. `Group 1` and `Group 2` count too.
  var namesGroups: Bool { Self.groupWords.contains(word.filter(\.isLetter)) }

  var isKnown: Bool {
    namesUsers || Self.groupWords.contains(word) || Self.otherWords.contains(word) || AccountState(self) != nil
  }

  /// Whether the name is known, and is not what a group would be called.
  var isDistinctive: Bool { isKnown && !Self.likelyGroupNames.contains(word) }

  /// Whether no user or group would have this name, so that one such cell makes a header.
  var isUnmistakable: Bool {
    Self.groupWords.contains(word) || word == "upn" || (isKnown && word != "name" && word.hasSuffix("name"))
      || (namesAddresses && isDistinctive)
  }
}
