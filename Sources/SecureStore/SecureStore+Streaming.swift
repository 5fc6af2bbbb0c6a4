import SallyportCrypto

// Whole files in pieces, through one buffer that is zeroed afterwards. No lock of the store is held between two pieces,
// so a slow peer at the other end keeps nobody from using or locking the store.

/// A file that is read once from its start to its end.
package struct FileStream: Sendable {
  /// The size of a piece, which fits the processor's cache.
  fileprivate static let pieceSize = 16 * BlockPosition.chunkSize

  /// The names that lead from the top of the store to the file.
  package let names: [String]
  package let size: Int
  private let modified: Int
  private let file: EncryptedFile
  private let store: UnlockedStore

  fileprivate init(at path: StorePath, in store: UnlockedStore) throws(SecureStoreError) {
    self.store = store
    names = path.names
    file = try store.file(at: path)
    (size, modified) = try file.reading { ($0.size, $0.modified) }
  }

  /// Calls `body` with each piece. It throws `busy` if the file changes, so the pieces are always of one version.
  package func forEachPiece(_ body: (UnsafeRawBufferPointer) throws -> Void) throws {
    let buffer = SecretBytes(count: min(size, Self.pieceSize))
    defer { withExtendedLifetime(buffer) {} }
    for offset in stride(from: 0, to: size, by: Self.pieceSize) {
      try store.recheck()
      let count = try file.reading { content throws(SecureStoreError) in
        guard content.size == size, content.modified == modified else {
          throw SecureStoreError(.busy, "\(StorePath(names: names)) has changed while it was being read")
        }
        return try content.read(into: buffer.bytes, at: offset)
      }
      try body(UnsafeRawBufferPointer(buffer.bytes.part(from: 0, count: count)))
    }
  }
}

extension SecureStore {
  package func stream(ofFile path: String) throws(SecureStoreError) -> FileStream {
    try FileStream(at: StorePath(path), in: unlockedStore())
  }

  /// Makes a new file of `size` bytes, which appears whole or not at all. `fill` fills each piece completely.
  package func addFile(at path: String, size: Int, fill: (UnsafeMutableRawBufferPointer) throws -> Void) throws {
    let store = try unlockedStore()
    let buffer = SecretBytes(count: min(size, FileStream.pieceSize))
    defer { withExtendedLifetime(buffer) {} }
    try store.addFile(at: StorePath(path), replacing: false) { file in
      for offset in stride(from: 0, to: size, by: FileStream.pieceSize) {
        let piece = buffer.bytes.part(from: 0, count: min(FileStream.pieceSize, size - offset))
        try fill(piece)
        try store.recheck()
        try file.changing(timeout: .zero) { content throws(SecureStoreError) in
          try content.write(UnsafeRawBufferPointer(piece), at: offset)
        }
      }
    }.get()
  }
}
