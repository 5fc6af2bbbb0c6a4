import SallyportCrypto

/// A page of pointers, decrypted.
final class TreeNode {
  let page = SecretBytes(count: Place.pageSize)
  var isChanged = false

  /// Nil if the bytes are no pointer.
  func pointer(in slot: Int) -> BlockPointer? {
    bytes(of: slot).parse { BlockPointer(parsing: $0) }
  }

  func set(_ pointer: BlockPointer, in slot: Int) {
    pointer.write(to: bytes(of: slot))
    isChanged = true
  }

  func clear(after slot: Int) {
    for later in slot + 1..<Place.fanOut { set(.hole, in: later) }
  }

  private func bytes(of slot: Int) -> UnsafeMutableRawBufferPointer {
    page.bytes.part(from: slot * BlockPointer.size, count: BlockPointer.size)
  }
}
