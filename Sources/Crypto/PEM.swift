import COpenSSL

/// Reads and writes PEM in memory.
enum PEM {
  /// Wraps every block that `next` reads. A damaged block is an error, so that a bundle is never taken in part.
  static func objects<Object>(
    in text: [UInt8], called noun: String, next: (_ source: OpaquePointer) -> Object?
  ) throws(CryptoError) -> [Object] {
    let objects: [Object]? = reading(text) { source in
      var objects: [Object] = []
      while let object = next(source) { objects.append(object) }
      return objects
    }
    let end = ERR_peek_last_error()
    let isWhole = ERR_GET_LIB(end) == ERR_LIB_PEM && ERR_GET_REASON(end) == PEM_R_NO_START_LINE
    guard let objects, text.isEmpty || isWhole else {
      throw CryptoError("a \(noun) in it is damaged")
    }
    ERR_clear_error()
    guard !objects.isEmpty else { throw CryptoError("it holds no \(noun) in PEM form") }
    return objects
  }

  static func reading<Result>(_ text: [UInt8], with read: (_ source: OpaquePointer) -> Result?) -> Result? {
    ERR_clear_error()
    return text.withUnsafeBytes { bytes in
      guard let count = Int32(exactly: bytes.count), let source = BIO_new_mem_buf(bytes.baseAddress, count) else {
        return nil
      }
      defer { BIO_free(source) }
      return read(source)
    }
  }

  static func text(writtenBy write: (_ sink: OpaquePointer) -> Int32) throws(CryptoError) -> String {
    guard let sink = BIO_new(BIO_s_mem()) else { throw CryptoError("cannot make a buffer") }
    defer { BIO_free(sink) }
    guard write(sink) == 1 else { throw CryptoError("cannot write PEM") }
    let count = BIO_ctrl_pending(sink)
    return String(unsafeUninitializedCapacity: count) { max(0, Int(BIO_read(sink, $0.baseAddress, Int32(count)))) }
  }

  /// Stands in for OpenSSL's own callback, which would ask the terminal. It notes the request in a `Bool`, if given one.
  static let declinePassphrase:
    @convention(c) (UnsafeMutablePointer<CChar>?, Int32, Int32, UnsafeMutableRawPointer?) -> Int32 = {
      _, _, _, wasAsked in
      wasAsked?.storeBytes(of: true, as: Bool.self)
      return -1
    }
}
