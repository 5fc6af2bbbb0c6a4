import SallyportPolicy

/// `registry.authentication_delegates`: the apps that unlock the others on their machine, in the order of their rank.
enum AuthenticationDelegates {
  private static let limit = 3

  /// Returns the apps' ids, of which there are none without the key.
  static func read(_ setting: Setting?, among apps: [App], passwordPolicy: StorePasswordPolicy?) throws(Diagnostic)
    -> [String]
  {
    guard let setting else { return [] }
    let items = try setting.nonEmptyItems()
    guard items.count <= limit else {
      throw setting.diagnostic("the list has \(items.count) apps", fix: "keep at most \(limit)")
    }
    guard passwordPolicy?.isPasswordless != true else {
      throw setting.diagnostic(
        "a delegate needs a password to ask for", fix: "remove the key, or `required: false` from store_password")
    }
    var ids: [String] = []
    for item in items {
      let id = try item.text()
      guard apps.contains(where: { $0.id == id }) else {
        throw item.diagnostic("\(id.excerpt) is not in `apps`", fix: "add it there, or correct the id")
      }
      guard !ids.contains(id) else { throw item.diagnostic("\(id.excerpt) is listed twice", fix: "remove one") }
      ids.append(id)
    }
    return ids
  }
}
