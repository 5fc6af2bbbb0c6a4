/// A name that is equal to itself in any letter case.
///
/// Directories ignore case, so one person's credentials may spell their name in several ways. Whatever shuts a user out or
/// searches for one compares these. Whatever grants a right compares names as they are written.
package struct CaselessName: Hashable, Sendable {
  /// As it was given.
  package let text: String
  private let folded: String

  package init(_ text: String) {
    self.text = text
    folded = text.lowercased()
  }

  package func matches(_ other: String?) -> Bool {
    other?.lowercased() == folded
  }

  package static func == (left: CaselessName, right: CaselessName) -> Bool { left.folded == right.folded }

  package func hash(into hasher: inout Hasher) {
    hasher.combine(folded)
  }
}
