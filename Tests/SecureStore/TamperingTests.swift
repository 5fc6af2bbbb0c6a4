import FoundationEssentials
import Glibc
import Testing

@testable import SallyportSecureStore

struct TamperingTests {
  let bench: Bench
  let content = Data(noise: 3 * Place.chunkSize + 100)
  let path: String
  let sound: Data

  init() throws {
    bench = try Bench()
    try bench.store.write(content, toFile: "a")
    path = try bench.hostPath(of: "a")
    sound = try Data(hostFile: path)
  }

  private func outcome(after change: (inout Data) throws -> Void) throws -> SecureStoreError.Kind? {
    var bytes = sound
    try change(&bytes)
    try bytes.overwrite(path)
    return failure { try bench.store.contents(ofFile: "a") }
  }

  private func range(ofChunk index: Int) -> Range<Int> {
    Place.chunk(index).offset..<Place.chunk(index).offset + Place.chunkSize
  }

  @Test func aChangedByteAnywhere() throws {
    #expect(try outcome { _ in } == nil)
    for offset in Array(0..<130) + stride(from: 130, to: sound.count, by: 509) + [sound.count - 1] {
      #expect(try outcome { $0[offset] ^= 1 } == .damaged, "at \(offset)")
    }
  }

  @Test func aFileCutOffEmptiedOrDeleted() throws {
    for size in [1, 127, 128, sound.count - 1] + stride(from: 0, to: sound.count, by: 4096) {
      #expect(try outcome { $0.count = size } == .damaged, "to \(size)")
    }
    unlink(path)
    #expect(failure { try bench.store.contents(ofFile: "a") } == .damaged)
    try bench.store.removeItem(at: "a")
  }

  @Test func chunksSwappedZeroedOrBorrowed() throws {
    try bench.store.write(content, toFile: "b")
    let twin = try Data(hostFile: bench.hostPath(of: "b"))
    let one = range(ofChunk: 1)
    let two = range(ofChunk: 2)
    #expect(
      try outcome {
        $0[one] = sound[two]
        $0[two] = sound[one]
      } == .damaged)
    #expect(try outcome { $0.resetBytes(in: one) } == .damaged)
    #expect(try outcome { $0[one] = twin[one] } == .damaged)
    #expect(try outcome { $0 = twin } == .damaged)
  }

  @Test func anOlderVersionOfAChunk() throws {
    for _ in 0..<2 { try bench.store.openFile(at: "a", mode: .writing).write(Data("new")) }
    var bytes = try Data(hostFile: path)
    bytes[range(ofChunk: 0)] = sound[range(ofChunk: 0)]
    try bytes.overwrite(path)
    #expect(failure { try bench.store.contents(ofFile: "a") } == .damaged)
  }

  @Test func aDamagedCatalogIsNotAnEmptyOne() throws {
    try Data().overwrite(bench.hostPath(of: "/"))
    #expect(failure { try bench.store.contentsOfDirectory(at: "/") } == .damaged)
    #expect(failure { try bench.reopened() } == .damaged)
  }

  /// A key and nonce used twice would show as equal ciphertext.
  @Test func theSameBytesNeverLookTheSameAgain() throws {
    var pages: Set<Data> = []
    for round in 0..<20 {
      try bench.reopened().openFile(at: "a", mode: .writing).write(content)
      pages.insert(try Data(hostFile: round % 2 == 0 ? path + ".2" : path)[range(ofChunk: 1)].prefix(16))
    }
    #expect(pages.count == 20)
  }
}
