import COpenSSL

/// Functions that read and write binary ASN.1 in memory.
enum DER {
  /// Calls a `d2i` function, whose result the caller must free. `isWhole` is false if bytes follow the value.
  static func decode<Value>(
    _ bytes: [UInt8], with d2i: (_ cursor: UnsafeMutablePointer<UnsafePointer<UInt8>?>, _ count: Int) -> Value?
  ) -> (value: Value, isWhole: Bool)? {
    bytes.withUnsafeBufferPointer { buffer in
      var cursor = buffer.baseAddress
      guard let start = cursor, let value = d2i(&cursor, buffer.count) else { return nil }
      return (value, cursor == start + buffer.count)
    }
  }

  /// Calls an `i2d` function that writes to a `BIO`.
  static func encode(with i2d: (_ sink: OpaquePointer) -> Int32) throws(CryptoError) -> [UInt8] {
    let (bytes, isSuccess) = output(of: i2d)
    guard isSuccess else { throw CryptoError("cannot write DER") }
    return bytes
  }

  /// Returns what a function has written to a memory `BIO`, even if it then failed.
  static func output(of write: (_ sink: OpaquePointer) -> Int32) -> (bytes: [UInt8], isSuccess: Bool) {
    guard let sink = BIO_new(BIO_s_mem()) else { return ([], false) }
    defer { BIO_free(sink) }
    let isSuccess = write(sink) == 1
    var bytes = [UInt8](repeating: 0, count: BIO_ctrl_pending(sink))
    BIO_read(sink, &bytes, Int32(bytes.count))
    return (bytes, isSuccess)
  }
}
