/// Why a profile or a policy can't be made, as a clause for an administrator.
package struct ProfileError: Error, CustomStringConvertible {
  package let description: String
}

extension LocalRequestError {
  init(_ error: ProfileError) {
    self.init(409, "No profile can be made: \(error).")
  }
}
