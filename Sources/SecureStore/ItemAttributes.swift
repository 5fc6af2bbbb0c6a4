public import FoundationEssentials

/// The attributes of a file or folder, which are known without reading it.
public struct ItemAttributes: Equatable, Sendable {
  /// The kind of an item. A store has no links or special files.
  public enum Kind: String, Sendable {
    /// Holds bytes.
    case file
    /// Holds other items.
    case directory
  }

  /// Whether it is a file or a folder.
  public let kind: Kind
  /// The size in bytes; 0 for a folder.
  public let size: Int
  /// The time at which a file's content, or a folder's list of items, last changed.
  public let modificationDate: Date

  init(kind: Kind, size: Int, microseconds: Int) {
    self.kind = kind
    self.size = size
    modificationDate = Date(timeIntervalSince1970: Double(microseconds) / 1e6)
  }
}

func microsecondsNow() -> Int {
  Int(Date().timeIntervalSince1970 * 1e6)
}
