import Testing

@testable import sallyport

struct UserListTests {
  /// Returns each user with their groups, as in `erin:ops+staff frank:`.
  private func reading(_ text: String, _ options: UserList.Options = .init()) throws -> String {
    try UserList(Array(text.utf8), options: options).entries.map { "\($0.user):\($0.groups.joined(separator: "+"))" }
      .joined(separator: " ")
  }

  @Test(arguments: [
    "#TYPE Selected.Microsoft.ActiveDirectory.Management.ADUser\r\n\"SamAccountName\"\r\n\"erin\"\r\n\"frank\"\r\n",
    "SamAccountName,Department,Enabled\nerin,Sales,True\ngone,Sales,FALSE\nunread,Sales,\nfrank,Sales,True",
    "Name;SamAccountName;Enabled\nErin Lee;erin;WAHR\nG;gone;FALSCH\nFrank Li;frank;WAHR",
    "DN,sAMAccountName,userAccountControl\n\"CN=E,DC=c\",erin,512\n\"CN=G,DC=c\",gone,514\n\"CN=F,DC=c\",frank,66048",
    "name,objectClass,SamAccountName\nE,user,erin\nOps,group,ops\nF,user,frank",
    "id,displayName,userPrincipalName,accountEnabled\n1,E,erin,True\n2,G,gone,False\n3,F,frank,True",
    "version:v1.0\nName [displayName] Required,User name [userPrincipalName] Required,Block sign in (Yes/No)\n"
      + "E,erin,No\nG,gone,Yes\nF,frank,No",
    "User Id,Status,Login\n00u1abcdefghijklmnop,ACTIVE,erin\n00u2abcdefghijklmnop,DEPROVISIONED,gone\n"
      + "00u3abcdefghijklmnop,PASSWORD_EXPIRED,frank",
    "User,Login,Status\nErin Lee,erin,Active\nFrank Li,frank,Active",
    "id,status,profile.login,profile.department\n1,ACTIVE,erin,Sales\n2,ACTIVE,frank,Sales",
    "First Name [Required],Email Address [Required],Status [READ ONLY]\nE,erin,Active\nG,gone,Suspended\nF,frank,Active",
    "id,email,department\n1,erin,Sales\n2,frank,Sales",
    "Staff, as of December;;\n;;\nDepartment;Login;Phone\nSales;erin;1\nSales;frank;2",
    "Users\nusername\nerin\nfrank",
    "Staff list\n\nuser\nerin\nuser\nfrank",
    "Staff list\nlogin,team\nerin,Sales\nfrank,Sales",
    "Staff list 2026\nuser\nerin\nfrank",
    "Exported by:,admin\nlogin\nerin\nfrank",
    "Staff list,\n,\nlogin,\nerin,\nfrank,",
    "sep=|\nid|login\n1|erin\n2|frank",
    "# Sales\nerin\n# Support\nfrank",
  ])
  func anExportGivesItsEnabledLogins(text: String) throws {
    #expect(try reading(text) == "erin: frank:")
  }

  @Test(arguments: [
    ("erin,users,mail\nfrank,email", "erin:users+mail frank:email"),
    ("erin,user,login\nuser,users\nname\nfrank,group", "erin:user+login user:users name: frank:group"),
    ("user1,department\nuser2,enabled", "user1:department user2:enabled"),
    ("Pat Lee,CORP\\Staff\nerin", "Pat Lee:CORP\\Staff erin:"),
    ("backup\nerin@corp.test,Mail", "backup: erin@corp.test:Mail"),
  ])
  func aListWithoutAHeaderIsUsersAndThenGroups(text: String, expected: String) throws {
    #expect(try reading(text) == expected)
  }

  @Test func aHeaderOfUnknownWordsIsFoundByItsAddresses() throws {
    #expect(try reading("Nr;E-Mail;Abteilung\n1;erin@corp.test;Vertrieb") == "erin@corp.test:")
  }

  @Test(arguments: [
    (#""CN=Staff,OU=Groups,DC=corp,DC=test""#, "Staff"),
    ("CN=Staff,CN=Users,DC=corp,DC=test", "Staff"),
    (#""CN=Sales\, East,OU=G,DC=c;cn=Zo\C3\AB, ou=g, o=c""#, "Sales, East+Zoë"),
    (#""CN=A B,DC=c CN=C,CN=Users,DC=c|CN=D,DC=c,CN=E,DC=c""#, "A B+C+D+E"),
    (#""CN=A,DC=c",ops"#, "A+ops"),
    ("Microsoft.ActiveDirectory.Management.ADPropertyValueCollection", ""),
  ])
  func aDistinguishedNameIsOneGroup(cell: String, groups: String) throws {
    #expect(try reading("SamAccountName,MemberOf\nerin,\(cell)") == "erin:\(groups)")
  }

  @Test(arguments: [
    ("DisplayName,Department\nErin Lee,Sales", "--user-column"),
    ("Benutzer;Abteilung\nerin@corp.test;Vertrieb", "--user-column"),
    ("Konto,Aktiviert\nerin,True\ngone,False", "--user-column"),
    ("Staff on 30 December\nerin\nfrank", "line 1 looks like a header or a title"),
    ("erin,ops\nuser,groups\nfrank,ops", "line 1 above it like a user"),
    ("Pat Lee\nuser\nerin", "line 1 above it like a user"),
    ("Pat Lee,staff\nuser,ops\nerin,ops", "line 1 above it like a user"),
    ("Pat Lee,staff\nSam Roe\nname\nerin", "line 2 above it like a user"),
    ("SamAccountName,mail\nerin,", "line 2 has no user under \"mail\"; --user-column"),
    ("login,Enabled\nerin,perhaps", "line 2 has \"perhaps\""),
    ("login,Enabled\nerin,False", "no user whose account is enabled"),
    ("user,groups\nerin,ops\nlogin,department\nfrank,Sales", "line 3 is a second header"),
    ("user\nerin\nTotal: 1", "line 3 is a total"),
    ("\nSamAccountName Enabled\n-------------- -------\nerin              True", "Export-Csv"),
    ("user|groups\nerin|ops", "is not CSV"),
    ("dn: uid=erin,dc=corp\nuid: erin", "is not CSV"),
    ("user,MemberOf\nerin,\"CN=Sales, East,DC=c\"", "line 2 has a group whose distinguished name is malformed"),
  ])
  func whatIsInDoubtIsRefusedWithItsCause(text: String, cause: String) {
    let error = #expect(throws: CSV.ParseError.self) { try reading(text) }
    #expect(error?.problem.contains(cause) == true)
  }

  @Test func optionsSettleTheReading() throws {
    let export = "Liste\nKonto;Abteilung;mail\nerin;Vertrieb;e@corp.test"
    #expect(try reading(export, .init(userColumn: "konto", groupsColumn: "Abteilung")) == "erin:Vertrieb")
    #expect(try reading("user,groups\nerin", .init(mayHaveHeader: false)) == "user:groups erin:")
    #expect(throws: CSV.ParseError.self) { try reading(export, .init(userColumn: "Login")) }
    #expect(throws: CSV.ParseError.self) { try reading(export, .init(userColumn: "Konto", groupsColumn: "Team")) }
  }
}
