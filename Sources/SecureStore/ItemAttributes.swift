public import FoundationEssentials

/// What is known of a file or folder without reading it.
public struct ItemAttributes: Equatable, Sendable {
  /// A store has no links or special files.
  public enum Kind: String, Sendable {
    /// Holds bytes.
    case file
    /// Holds other items.
    case directory
  }

  /// Whether it is a file or a folder.
  public let kind: Kind
  /// In bytes; 0 for a folder.
  public let size: Int
  /// When a file's content, or a folder's list of items, last changed.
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
