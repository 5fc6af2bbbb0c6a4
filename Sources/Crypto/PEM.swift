import COpenSSL

/// Functions that read and write PEM in memory.
enum PEM {
  struct Block {
    /// The text that follows `BEGIN`.
    let label: String
    let content: [UInt8]
  }

  /// Returns every block of the text. A damaged one is an error.
  static func blocks(in text: [UInt8]) throws(CryptoError) -> [Block] {
    guard !text.isEmpty else { return [] }
    let blocks: [Block]? = reading(text) { source in Array(AnyIterator { nextBlock(in: source) }) }
    let end = ERR_peek_last_error()
    guard let blocks, ERR_GET_LIB(end) == ERR_LIB_PEM, ERR_GET_REASON(end) == PEM_R_NO_START_LINE else {
      throw CryptoError("a PEM block in it is damaged")
    }
    ERR_clear_error()
    return blocks
  }

  private static func nextBlock(in source: OpaquePointer) -> Block? {
    var label: UnsafeMutablePointer<CChar>?
    var header: UnsafeMutablePointer<CChar>?
    var content: UnsafeMutablePointer<UInt8>?
    var length = 0
    guard PEM_read_bio(source, &label, &header, &content, &length) == 1, let label else { return nil }
    defer {
      shim_OPENSSL_free(label)
      shim_OPENSSL_free(header)
      shim_OPENSSL_free(content)
    }
    return Block(label: String(cString: label), content: Array(UnsafeBufferPointer(start: content, count: length)))
  }

  /// Calls `read` with a memory `BIO` over `text`.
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
    let (bytes, isSuccess) = DER.output(of: write)
    guard isSuccess else { throw CryptoError("cannot write PEM") }
    return String(decoding: bytes, as: UTF8.self)
  }

  /// A passphrase callback that always fails, in place of OpenSSL's own, which would ask the terminal. It sets the
  /// `Bool` that its argument points to, if there is one.
  static let declinePassphrase:
    @convention(c) (UnsafeMutablePointer<CChar>?, Int32, Int32, UnsafeMutableRawPointer?) -> Int32 = {
      _, _, _, wasAsked in
      wasAsked?.storeBytes(of: true, as: Bool.self)
      return -1
    }
}
