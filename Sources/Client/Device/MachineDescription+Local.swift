import FoundationEssentials
import SallyportDeviceCore

extension MachineDescription {
  /// The most bytes that are sent of either text.
  private static let sizeLimit = 64

  /// This machine's host name and operating system.
  static let local = MachineDescription(hostName: ProcessInfo.processInfo.hostName, osRelease: OSRelease.local.text)

  /// - Parameters:
  ///   - hostName: The machine's name.
  ///   - osRelease: The text of os-release(5), whose default for `PRETTY_NAME` is Linux.
  init(hostName: String, osRelease: String) {
    let name = OSRelease(text: osRelease)["PRETTY_NAME"]
    self.init(name: Self.label(hostName), os: name.flatMap(Self.label) ?? "Linux")
  }

  /// Returns the text as any gateway takes it, since an odd host name must not make an activation fail.
  private static func label(_ text: String) -> String? {
    let words = text.split {
      $0.isWhitespace || $0.unicodeScalars.contains { $0.properties.generalCategory == .control }
    }
    var size = 0
    let label = words.joined(separator: " ").prefix {
      size += $0.utf8.count
      return size <= sizeLimit
    }
    return label.isEmpty ? nil : String(label)
  }
}
