import FoundationEssentials
import Glibc
import Testing

@testable import SallyportSecureStore

struct TamperingTests {
  let fixture: StoreFixture
  let content = Data(noise: 3 * BlockPosition.chunkSize + 100)
  let path: String
  let intact: Data

  init() throws {
    fixture = try StoreFixture()
    try fixture.store.write(content, toFile: "a")
    path = try fixture.hostPath(of: "a")
    intact = try Data(hostFile: path)
  }

  private func outcome(after change: (inout Data) throws -> Void) throws -> SecureStoreError.Kind? {
    var bytes = intact
    try change(&bytes)
    try bytes.overwrite(path)
    return failure { try fixture.store.contents(ofFile: "a") }
  }

  private func range(ofChunk index: Int) -> Range<Int> {
    BlockPosition.chunk(index).offset..<BlockPosition.chunk(index).offset + BlockPosition.chunkSize
  }

  @Test func aChangedByteAnywhere() throws {
    #expect(try outcome { _ in } == nil)
    for offset in Array(0..<130) + stride(from: 130, to: intact.count, by: 509) + [intact.count - 1] {
      #expect(try outcome { $0[offset] ^= 1 } == .damaged, "at \(offset)")
    }
  }

  @Test func aFileCutOffEmptiedOrDeleted() throws {
    for size in [1, 127, 128, intact.count - 1] + stride(from: 0, to: intact.count, by: 4096) {
      #expect(try outcome { $0.count = size } == .damaged, "to \(size)")
    }
    unlink(path)
    #expect(failure { try fixture.store.contents(ofFile: "a") } == .damaged)
    try fixture.store.removeItem(at: "a")
  }

  @Test func chunksSwappedZeroedOrBorrowed() throws {
    try fixture.store.write(content, toFile: "b")
    let twin = try Data(hostFile: fixture.hostPath(of: "b"))
    let one = range(ofChunk: 1)
    let two = range(ofChunk: 2)
    #expect(
      try outcome {
        $0[one] = intact[two]
        $0[two] = intact[one]
      } == .damaged)
    #expect(try outcome { $0.resetBytes(in: one) } == .damaged)
    #expect(try outcome { $0[one] = twin[one] } == .damaged)
    #expect(try outcome { $0 = twin } == .damaged)
  }

  @Test func anOlderVersionOfAChunk() throws {
    for _ in 0..<2 { try fixture.store.openFile(at: "a", mode: .writing).write(Data("new")) }
    var bytes = try Data(hostFile: path)
    bytes[range(ofChunk: 0)] = intact[range(ofChunk: 0)]
    try bytes.overwrite(path)
    #expect(failure { try fixture.store.contents(ofFile: "a") } == .damaged)
  }

  @Test func aDamagedCatalogIsNotAnEmptyOne() throws {
    try Data().overwrite(fixture.hostPath(of: "/"))
    #expect(failure { try fixture.store.contentsOfDirectory(at: "/") } == .damaged)
    #expect(failure { try fixture.reopened() } == .damaged)
  }

  /// A key and nonce used twice would show as equal ciphertext.
  @Test func theSameBytesNeverLookTheSameAgain() throws {
    var pages: Set<Data> = []
    for round in 0..<20 {
      try fixture.reopened().openFile(at: "a", mode: .writing).write(content)
      pages.insert(try Data(hostFile: round % 2 == 0 ? path + ".2" : path)[range(ofChunk: 1)].prefix(16))
    }
    #expect(pages.count == 20)
  }
}
