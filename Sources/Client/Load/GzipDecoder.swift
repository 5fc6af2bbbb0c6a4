import CZlib
import FoundationEssentials

/// Decompresses a body one chunk at a time, so that a small one that unpacks to gigabytes takes no more memory.
@NetworkActor final class GzipDecoder: BodySource {
  private nonisolated static let chunkSize = 256 << 10

  /// The memory that zlib works in. zlib keeps a pointer to its stream, which therefore must not move.
  private final class Inflater {
    let stream: UnsafeMutablePointer<z_stream> = .allocate(capacity: 1)
    /// The output buffer. All calls share it, since a body of tiny members makes a call for each.
    let output: UnsafeMutablePointer<UInt8> = .allocate(capacity: chunkSize)

    init() {
      stream.initialize(to: z_stream())
      shim_inflateInitGzip(stream)
    }

    deinit {
      inflateEnd(stream)
      stream.deallocate()
      output.deallocate()
    }
  }

  private let source: any BodySource
  private let inflater = Inflater()
  private var input = Data()
  private var isInsideMember = false
  private var hasEndedMember = false
  private var mayHoldOutput = false

  init(_ source: any BodySource) {
    self.source = source
  }

  func read() async throws -> Data? {
    // What is left of the input can unpack to a thousand times its size, and the loop has other work meanwhile.
    if !input.isEmpty { await Task.yield() }
    while true {
      if input.isEmpty, !mayHoldOutput {
        guard let more = try await source.read() else {
          guard !isInsideMember else { throw ClientError(.httpProtocolError, "the compressed body is cut short") }
          return nil
        }
        input = more
      }
      // RFC 1952 §2.2: members may follow each other. Like gzip itself, this skips padding after the last.
      if hasEndedMember, !isInsideMember, input.first != 0x1F {
        input = Data()
      } else if case let output = try inflateOnce(), !output.isEmpty {
        return output
      }
    }
  }

  func close() {
    source.close()
  }

  private func inflateOnce() throws(ClientError) -> Data {
    let stream = inflater.stream
    let offered = input.prefix(Self.chunkSize)
    let status = offered.withUnsafeBytes { input in
      stream.pointee.next_in = UnsafeMutablePointer(mutating: input.bindMemory(to: UInt8.self).baseAddress)
      stream.pointee.next_out = inflater.output
      stream.pointee.avail_in = UInt32(input.count)
      stream.pointee.avail_out = UInt32(Self.chunkSize)
      return inflate(stream, Z_NO_FLUSH)
    }
    guard [Z_OK, Z_STREAM_END, Z_BUF_ERROR].contains(status) else {
      throw ClientError(.httpProtocolError, "the body is not valid gzip")
    }
    input = input.dropFirst(offered.count - Int(stream.pointee.avail_in))
    let room = Int(stream.pointee.avail_out)
    isInsideMember = status != Z_STREAM_END
    mayHoldOutput = status == Z_OK && room == 0
    if status == Z_STREAM_END {
      hasEndedMember = true
      inflateReset(stream)
    }
    return Data(bytes: inflater.output, count: Self.chunkSize - room)
  }
}
