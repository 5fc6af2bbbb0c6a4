import FoundationEssentials

extension FileContent {
  func write(_ data: Data, at offset: Int) throws(SecureStoreError) {
    try data.withUnsafeBytes { bytes in Result { () throws(SecureStoreError) in try write(bytes, at: offset) } }.get()
  }
}
