/// What a device says of its machine, for the rules of `registry.compliance`. Nothing verifies it.
///
/// A member's name is its key on the wire.
package struct DeviceClaims: Codable, Equatable, Sendable {
  package static let wordSizeLimit = 64

  /// `ID` of os-release(5), in lower case.
  package var osId: String
  /// `VERSION_ID` of os-release(5), which a rolling release lacks.
  package var osVersion: String?
  /// Whether a debugger is attached to any process that runs the device.
  package var debugger: Bool

  package init(osId: String, osVersion: String?, debugger: Bool = false) {
    self.osId = osId
    self.osVersion = osVersion
    self.debugger = debugger
  }

  package var isValid: Bool { Self.isWord(osId) && osVersion.map(Self.isWord) != false }

  /// Whether a text can be the id or the version of an operating system.
  package static func isWord(_ text: String) -> Bool {
    (1...wordSizeLimit).contains(text.utf8.count)
      && text.unicodeScalars.allSatisfy {
        switch $0 {
        case "a"..."z", "0"..."9", ".", "_", "-", "+", "~", "^": true
        default: false
        }
      }
  }
}
