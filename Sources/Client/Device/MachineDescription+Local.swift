import FoundationEssentials
import SallyportCrypto
import SallyportDeviceCore

extension MachineDescription {
  /// The most bytes that are sent of either text.
  private static let sizeLimit = 64

  /// This machine's host name, operating system and id.
  static let local = MachineDescription(
    hostName: ProcessInfo.processInfo.hostName, osRelease: OSRelease.local.text,
    machineID: (try? String(contentsOfFile: "/etc/machine-id", encoding: .utf8)) ?? "")

  /// - Parameters:
  ///   - hostName: The machine's name.
  ///   - osRelease: The text of os-release(5), whose default for `PRETTY_NAME` is Linux.
  ///   - machineID: The text of machine-id(5).
  init(hostName: String, osRelease: String, machineID: String = "") {
    let name = OSRelease(text: osRelease)["PRETTY_NAME"]
    self.init(name: Self.label(hostName), os: name.flatMap(Self.label) ?? "Linux", id: Self.digest(ofID: machineID))
  }

  /// Returns an HMAC of this product's name under the machine's id, since machine-id(5) asks that the id itself stay on
  /// the machine. An image that has not been booted has an empty file or the word "uninitialized", and so no id.
  private static func digest(ofID text: String) -> String? {
    let id = text.prefix { !$0.isNewline }
    guard id.utf8.count == 32, id.allSatisfy(\.isHexDigit), id.contains(where: { $0 != "0" }) else { return nil }
    let key = SecretBytes(count: id.utf8.count)
    key.bytes.copyBytes(from: id.utf8)
    let digest = SecretBytes(expanding: key, info: Array("sallyport machine id".utf8))
    return withExtendedLifetime(digest) { Data(digest.bytes).base64EncodedString() }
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
