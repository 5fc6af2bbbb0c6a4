package import FoundationEssentials
import SallyportWire

/// A source of a body's bytes.
@NetworkActor package protocol BodySource: AnyObject, Sendable {
  /// Returns the next chunk, which is never empty, or nil at the end.
  func read() async throws -> Data?
  func close()
}

extension BodySource {
  package func readAll(upTo limit: Int) async throws -> Data {
    var whole = Data()
    while let chunk = try await read() {
      guard chunk.count <= limit - whole.count else {
        throw ClientError(.tooLarge, "the body is larger than \(limit) bytes")
      }
      whole += chunk
    }
    return whole
  }
}

/// A body that is in memory already.
@NetworkActor final class InMemoryBody: BodySource {
  private var data: Data?

  init(_ data: Data) {
    self.data = data.isEmpty ? nil : data
  }

  func read() -> Data? { data.take() }
  func close() { data = nil }
}

/// A body that is passed on, and copied as it is read. The copy is handed over once it is whole, unless it is too
/// large.
@NetworkActor final class TeeBody: BodySource {
  private let source: any BodySource
  private let limit: Int
  private let keep: (Data) async -> Void
  private var copy: Data? = Data()

  init(_ source: any BodySource, limit: Int, keep: @escaping (Data) async -> Void) {
    self.source = source
    self.limit = limit
    self.keep = keep
  }

  func read() async throws -> Data? {
    guard let chunk = try await source.read() else {
      if let whole = copy.take() { await keep(whole) }
      return nil
    }
    if chunk.count > limit - (copy?.count ?? 0) { copy = nil }
    copy?.append(chunk)
    return chunk
  }

  func close() {
    source.close()
  }
}
