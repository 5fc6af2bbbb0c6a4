import FoundationEssentials
import Glibc
import TestSupport
import Testing

@testable import SallyportSecureStore

/// Random operations, done both in a store and in the plain file system.
struct PropertyTests {
  let fixture: StoreFixture
  var store: SecureStore { fixture.store }

  init() throws { fixture = try StoreFixture() }

  @Test(arguments: 0..<12)
  func handlesBehaveLikePlainFiles(seed: Int) throws {
    var random = SeededGenerator(seed: seed)
    let plain = try HostFile.creating("\(fixture.root)/plain")
    let noise = Data(noise: 400_000, seed: seed)
    // Where the tree gains a node or a level.
    let edges = [0, 1, 2, 64, 128, 64 * 64, 64 * 64 * 64].prefix(3 + seed % 5).map { $0 * BlockPosition.chunkSize }
    func amount(upTo chunks: Int) -> Int {
      random.number(0...chunks) * BlockPosition.chunkSize
        + [0, 0, 1, random.number(0...BlockPosition.chunkSize)][random.number(0...3)]
    }
    func expected(_ count: Int, at offset: Int) throws -> Data {
      var data = Data(count: count)
      data.count = try data.withUnsafeMutableBytes { try plain.read(into: $0, at: offset) }
      return data
    }
    var handles = try (0..<2).map { _ in try store.openFile(at: "a", mode: .updating, creating: true) }
    let outsider = try fixture.reopened().openFile(at: "a")
    var committed: [Data] = edges.map { _ in Data() }
    for step in 0..<250 {
      let file = handles[step % 2]
      let offset = max(0, edges[random.number(0...edges.count - 1)] + amount(upTo: 6) - 3 * BlockPosition.chunkSize)
      let count = amount(upTo: [0, 2, 20][random.number(0...2)])
      try file.seek(toOffset: offset)
      switch random.number(0...9) {
      case 0...3 where count > 0:
        let data = noise.dropFirst(step).prefix(count)
        try file.write(data)
        try data.withUnsafeBytes { try plain.write($0, at: offset) }
      case 4:
        try file.truncate(atOffset: offset)
        ftruncate(plain.descriptor, offset)
      case 5:
        try file.synchronize()
        handles[step % 2] = try store.openFile(at: "a", mode: .updating)
        committed = try edges.map { try expected(200_000, at: max(0, $0 - 50_000)) }
      case 6:
        for (edge, data) in zip(edges, committed) {
          try outsider.seek(toOffset: max(0, edge - 50_000))
          try #require(try outsider.read(upToCount: 200_000) == data, "the committed version, at step \(step)")
        }
      default: try #require(try file.read(upToCount: count) == expected(count, at: offset), "step \(step)")
      }
      try #require(try file.seekToEnd() == plain.status?.st_size)
    }
  }

  @Test func moreNodesThanAreKeptInMemory() throws {
    let file = try store.openFile(at: "a", mode: .updating, creating: true)
    for round in 0..<2 {
      for index in 0..<400 {
        try file.seek(toOffset: index << 20)
        try file.write(Data("\(round):\(1000 + index)"))
      }
      if round == 0 { try file.synchronize() }
    }
    for (reader, round) in [(file, 1), (try fixture.reopened().openFile(at: "a"), 0)] {
      for index in 0..<400 {
        try reader.seek(toOffset: index << 20)
        try #require(try reader.read(upToCount: 6).text == "\(round):\(1000 + index)")
      }
    }
  }

  @Test(arguments: 0..<4)
  func theTreeBehavesLikeAPlainOne(seed: Int) throws {
    var random = SeededGenerator(seed: seed)
    let manager = FileManager.default
    let top = "\(fixture.root)/plain"
    try manager.createDirectory(atPath: top, withIntermediateDirectories: false)
    func path() -> String {
      (0..<random.number(1...3)).map { _ in "abc".map(String.init)[random.number(0...2)] }.joined(separator: "/")
    }
    func succeeds(_ operation: () throws -> Void) -> Bool { (try? operation()) != nil }
    func compare(_ folder: String) throws {
      let names = try store.contentsOfDirectory(at: folder)
      try #require(try names == manager.contentsOfDirectory(atPath: top + folder).sorted())
      for item in names.map({ "\(folder)/\($0)" }) {
        if try store.attributesOfItem(at: item).kind == .directory {
          try compare(item)
        } else {
          try #require(try store.contents(ofFile: item) == Data(hostFile: top + item))
        }
      }
    }
    for step in 0..<200 {
      let one = path()
      let other = path()
      let data = Data(noise: random.number(0...300), seed: step)
      let plainOne = "\(top)/\(one)"
      let plainOther = "\(top)/\(other)"
      let isFree = access(plainOther, F_OK) != 0 && !other.hasPrefix("\(one)/")
      let ours: Bool
      let theirs: Bool
      switch random.number(0...6) {
      case 0, 1:
        ours = succeeds { try store.write(data, toFile: one) }
        theirs = succeeds { try data.overwrite(plainOne) }
      case 2:
        ours = succeeds { try store.createDirectory(at: one, withIntermediateDirectories: false) }
        theirs = mkdir(plainOne, 0o700) == 0
      case 3:
        ours = succeeds { try store.createDirectory(at: one, withIntermediateDirectories: true) }
        theirs = system("mkdir -p \(plainOne) 2>&-") == 0
      case 4:
        ours = succeeds { try store.removeItem(at: one) }
        theirs = succeeds { try manager.removeItem(atPath: plainOne) }
      case 5:
        ours = succeeds { try store.moveItem(at: one, to: other) }
        theirs = isFree && rename(plainOne, plainOther) == 0
      default:
        ours = succeeds { try store.copyItem(at: one, to: other) }
        theirs = isFree && system("cp -r \(plainOne) \(plainOther) 2>&-") == 0
      }
      try #require(ours == theirs, "step \(step): \(one), \(other)")
      if step % 20 == 19 { try compare("") }
    }
  }

  @Test func blocksLieSideBySideWithoutGaps() {
    var offset = BlockPosition.pageSize
    var known = Set<BlockPosition>()
    for index in 0..<4200 {
      for level in Array(1..<BlockPosition.height(forChunks: index + 1) + 1) + [0] {
        let position = BlockPosition.chunk(index).ancestor(at: level)
        guard known.insert(position).inserted else { continue }
        #expect(position.offset == offset)
        offset += level == 0 ? BlockPosition.chunkSize : BlockPosition.pageSize
      }
    }
  }
}
