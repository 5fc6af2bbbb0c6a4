import FoundationEssentials
import SallyportBroker
import SallyportCrypto
package import SallyportSecureStore

/// The content of a request or an answer, on its way out of a store. Its calls block.
struct OutgoingContent: Sendable {
  let content: ServiceContent
  private let streams: [FileStream]

  /// Opens the files, so that a wrong path fails before anything is sent.
  init(parameters: Data, files: [String], in store: SecureStore) throws {
    guard parameters.count <= ServiceContent.parametersLimit, files.count <= ServiceContent.fileLimit else {
      throw ClientError(
        .tooLarge, "a request or an answer can have 1 MiB of parameters and \(ServiceContent.fileLimit) files")
    }
    streams = try files.map(store.stream)
    // The library's folder holds the device's key, and a handler may take a path from its caller.
    guard streams.allSatisfy({ $0.names.first != SecureStore.libraryFolder || Inbox.holds($0.names) }) else {
      throw ClientError(.badRequest, "the files in \(SecureStore.libraryFolder) can't be sent")
    }
    content = ServiceContent(
      parameters: parameters, files: streams.map { ServiceContent.File(name: $0.names.last ?? "", size: $0.size) })
    guard content.isValid else {
      throw ClientError(
        .badRequest, "files that are sent together need different names, of at most \(ServiceContent.nameLimit) bytes")
    }
  }

  /// Sends the files' bytes. `check` is called before each piece, and throws if the transfer may not go on.
  func sendFiles(on connection: BrokerConnection, checking check: () throws -> Void) throws {
    for stream in streams {
      try stream.forEachPiece { piece in
        try check()
        try connection.write(bytes: piece)
      }
    }
  }
}

/// A folder in the library's part of a store, for the files of one request or answer. Its calls block.
///
/// Its process holds a lock that is named after it, by which a folder that a crash has left is told from one in use.
struct Inbox: Sendable {
  private static let parent = "\(SecureStore.libraryFolder)/inbox"

  let name = randomText(count: 12)
  private let store: SecureStore
  private let claim: (any Sendable)?

  init(in store: SecureStore) throws {
    self.store = store
    for leftover in (try? store.contentsOfDirectory(at: Self.parent)) ?? [] {
      let path = "\(Self.parent)/\(leftover)"
      if try store.claimLock(named: path) != nil { try? store.removeItem(at: path) }
    }
    let path = "\(Self.parent)/\(name)"
    claim = try store.claimLock(named: path)
    try store.createDirectory(at: path, withIntermediateDirectories: true)
  }

  /// Whether the names lead into an inbox.
  static func holds(_ names: [String]) -> Bool { names.prefix(2).joined(separator: "/") == parent }

  var path: String { "\(Self.parent)/\(name)" }

  /// Receives the files' bytes. `check` is called before each piece, and throws if the transfer may not go on.
  func receive(_ files: [ServiceContent.File], on connection: BrokerConnection, checking check: () throws -> Void)
    throws
  {
    for file in files {
      try store.addFile(at: "\(path)/\(file.name)", size: file.size) { piece in
        try check()
        try connection.read(into: piece)
      }
    }
  }

  /// Removes the folder, unless it has been moved. If the store is locked, the next inbox removes it.
  func remove() {
    try? store.removeItem(at: path)
  }
}

extension SecureStore {
  /// Throws unless the path is a folder, or one can be made there. It blocks.
  package func checkFolder(forReceivedFiles path: String) throws(ClientError) {
    do throws(SecureStoreError) {
      guard try attributesOfItem(at: path).kind == .directory else {
        throw SecureStoreError(.notDirectory, "it is a file")
      }
    } catch {
      guard error.kind != .notFound else { return }
      guard [.notDirectory, .invalidArgument, .tooLarge].contains(error.kind) else {
        throw ClientError(wrapping: error)
      }
      throw ClientError(.badRequest, "received files can't be saved there: \(error)", underlyingError: error)
    }
  }
}
