/// The names that lead from the top of the store to an item.
struct StorePath: Equatable, CustomStringConvertible {
  static let maxNameLength = 4096
  static let maxPathLength = 65536

  let names: [String]

  /// Parses a path. Slashes at either end, doubled ones and `.` are ignored.
  init(_ text: String) throws(SecureStoreError) {
    guard text.utf8.count <= Self.maxPathLength else {
      throw SecureStoreError(.tooLarge, "a path can have at most \(Self.maxPathLength) bytes")
    }
    // Split by bytes, because a combining mark after a slash makes one Character with it.
    names = text.utf8.split(separator: UInt8(ascii: "/")).map { String(decoding: $0, as: UTF8.self) }.filter {
      $0 != "."
    }
    guard !text.utf8.contains(0), !names.contains("..") else {
      throw SecureStoreError(.invalidArgument, "a path can hold neither a NUL nor the name \"..\"")
    }
    guard names.allSatisfy({ $0.utf8.count <= Self.maxNameLength }) else {
      throw SecureStoreError(.tooLarge, "a name can have at most \(Self.maxNameLength) bytes")
    }
  }

  init(names: some Sequence<String>) {
    self.names = Array(names)
  }

  var description: String { "\"\(names.isEmpty ? "/" : names.joined(separator: "/"))\"" }
  var parent: StorePath { StorePath(names: names.dropLast()) }

  func appending(_ name: String) -> StorePath { StorePath(names: names + [name]) }
  func isInside(_ other: StorePath) -> Bool { names.count > other.names.count && names.starts(with: other.names) }
}

extension SecureStoreError {
  static func notFound(_ path: StorePath) -> Self { Self(.notFound, "\(path) does not exist in the store") }
  static func alreadyExists(_ path: StorePath) -> Self { Self(.alreadyExists, "\(path) exists already") }
  static func isDirectory(_ path: StorePath) -> Self { Self(.isDirectory, "\(path) is a folder") }
  static func notDirectory(_ path: StorePath) -> Self { Self(.notDirectory, "\(path) is not a folder") }
  static func removedOrReplaced(_ name: String) -> Self { Self(.notFound, "\(name) has been removed or replaced") }
}
