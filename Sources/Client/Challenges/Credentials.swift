/// What a session has answered challenges with, so that its user is asked once.
@Network final class Credentials {
  private struct Space {
    let realm: String?
    /// RFC 7617 §2.2: requests beneath this folder are sent with the password at once.
    let folder: String
    let password: Password
  }

  private static let spacesForOneOrigin: Int = 64

  private let access: any Access
  private var spaces: [Origin: [Space]] = [:]

  nonisolated init(through access: any Access) {
    self.access = access
  }

  func password(for target: Target) -> Password? {
    spaces[target.origin]?.filter { target.path.hasPrefix($0.folder) }.max { $0.folder.count < $1.folder.count }?
      .password
  }

  func password(forRealm realm: String?, at origin: Origin) -> Password? {
    spaces[origin]?.last { $0.realm == realm }?.password
  }

  func remember(_ password: Password, forRealm realm: String?, at target: Target) {
    let path = target.pathWithoutQuery
    let folder = String(path[...(path.lastIndex(of: "/") ?? path.startIndex)])
    let others = spaces[target.origin]?.filter { $0.folder != folder }.suffix(Self.spacesForOneOrigin - 1) ?? []
    spaces[target.origin] = others + [Space(realm: realm, folder: folder, password: password)]
  }

  func forget(_ password: Password, forRealm realm: String?, at origin: Origin) {
    spaces[origin]?.removeAll { $0.realm == realm && $0.password == password }
  }
}
