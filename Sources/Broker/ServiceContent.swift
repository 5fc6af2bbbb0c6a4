package import FoundationEssentials

/// The content of a request to a service, or of its answer. The bytes of the files follow the message, in this order.
package struct ServiceContent: BrokerMessage {
  package struct File: Codable, Equatable, Sendable {
    package let name: String
    package let size: Int

    package init(name: String, size: Int) {
      self.name = name
      self.size = size
    }

    /// Whether the name stays inside the folder that the file is put in, and a store can hold that size.
    var isValid: Bool {
      let isOneName = !name.utf8.contains { $0 == 0 || $0 == UInt8(ascii: "/") } && !["", ".", ".."].contains(name)
      return isOneName && name.utf8.count <= ServiceContent.nameLimit && (0...1 << 40).contains(size)
    }
  }

  package static let parametersLimit = 1 << 20
  package static let fileLimit = 256
  /// The most bytes in the name of a file or a method.
  package static let nameLimit = 1024
  /// Enough for the largest parameters in Base64, and the longest names with every byte escaped.
  package static var sizeLimit: Int { 3 << 20 }

  package let parameters: Data
  package let files: [File]

  package init(parameters: Data, files: [File]) {
    self.parameters = parameters
    self.files = files
  }

  /// The bytes of all files together. It is only for content that is valid.
  package var totalSize: Int { files.reduce(0) { $0 + $1.size } }

  package var isValid: Bool {
    parameters.count <= Self.parametersLimit && files.count <= Self.fileLimit && files.allSatisfy(\.isValid)
      && Set(files.map(\.name)).count == files.count
  }
}
