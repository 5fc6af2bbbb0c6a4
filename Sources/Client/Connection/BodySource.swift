package import FoundationEssentials
import SallyportWire

/// Where a body's bytes come from.
@Network package protocol BodySource: AnyObject, Sendable {
  /// Never empty; nil at the end.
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
@Network final class WholeBody: BodySource {
  private var data: Data?

  init(_ data: Data) {
    self.data = data.isEmpty ? nil : data
  }

  func read() -> Data? { data.take() }
  func close() { data = nil }
}

/// Passes a body on, and hands over a copy once it is whole, unless it is too large.
@Network final class CopiedBody: BodySource {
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
