// The file by which commands find the agent that runs for a store. It can be read without the password, and counts
// only while the agent holds a lock on it, so an agent that was killed leaves no address behind.

extension SecureStore {
  /// The byte that an agent locks first, so that only one writes the file.
  private static let writerByte = 0
  /// The byte that it locks once the address is written. Readers try this one, and so never keep a writer out.
  private static let readyByte = 1

  /// The address of the running agent, if there is one.
  package var agentAddress: String? {
    guard let file = try? HostFile.existing(keyFile.folder.agent),
      (try? file.tryLock(byte: Self.readyByte, .shared)) == false, let bytes = try? file.firstBytes(64)
    else { return nil }
    return String(decoding: bytes, as: UTF8.self)
  }

  /// Publishes the address for as long as the result is kept. Returns nil if another agent has published its own.
  package func publishAgentAddress(_ address: String) throws(SecureStoreError) -> (any Sendable)? {
    try keyFile.unlessWiped(.shared) { () throws(SecureStoreError) -> HostFile? in
      let file = try HostFile.creating(keyFile.folder.agent)
      guard try file.tryLock(byte: Self.writerByte, .exclusive) else { return nil }
      file.shorten(to: 0)
      try file.write(firstBytes: Array(address.utf8))
      try file.lock(byte: Self.readyByte, .exclusive)
      return file
    }
  }
}
