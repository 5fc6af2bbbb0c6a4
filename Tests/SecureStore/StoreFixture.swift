import FoundationEssentials
import Glibc
import TestSupport

@testable import SallyportSecureStore

/// A store that lasts as long as one test. It lies in memory and has a cheap password, so that tests are quick.
final class StoreFixture: Sendable {
  static let password = "correct horse"
  static let cost = PasswordCost(logN: 4, r: 8, p: 1)

  let root: String
  let store: SecureStore

  init(in parent: String = "/dev/shm") throws {
    root = "\(parent)/sallyport-\(UUID())"
    store = try SecureStore.create(at: "\(root)/store", password: Self.password, cost: Self.cost)
  }

  deinit { try? FileManager.default.removeItem(atPath: root) }

  var directory: String { store.directory }

  /// Opens a separate instance, as another process would have.
  static func open(_ directory: String) throws -> SecureStore {
    let store = try SecureStore(at: directory)
    try store.unlock(password: password)
    return store
  }

  func reopened() throws -> SecureStore { try Self.open(directory) }

  /// Returns the path of a file's first backing file.
  func hostPath(of path: String) throws -> String {
    let unlockedStore = try store.unlockedStore()
    return try unlockedStore.folder.file(
      unlockedStore.catalog.entry(at: StorePath(path)).file ?? unlockedStore.keyring.catalogID(), .first)
  }

  var hostFiles: [String] {
    get throws {
      try FileManager.default.contentsOfDirectory(atPath: "\(directory)/files").map { "\(directory)/files/\($0)" }
    }
  }

  /// The backing files of all files other than the catalog.
  var contentFiles: [String] {
    get throws {
      let catalog = try hostPath(of: "/")
      return try hostFiles.filter { !$0.hasPrefix(catalog) }
    }
  }
}

extension Data {
  init(_ text: String) { self.init(text.utf8) }
  init(hostFile path: String) throws { try self.init(contentsOf: URL(filePath: path)) }

  /// Creates pseudo-random bytes, which are quick to make even in a debug build, and different for each seed and
  /// position.
  init(noise count: Int, seed: Int = 0) {
    self.init(count: count + 8)
    var generator = SeededGenerator(seed: seed)
    withUnsafeMutableBytes { bytes in
      var offset = 0
      while offset < count {
        bytes.storeBytes(of: generator.next(), toByteOffset: offset, as: UInt64.self)
        offset += 8
      }
    }
    self.count = count
  }

  var text: String { String(decoding: self, as: UTF8.self) }

  /// Overwrites a file in place, so that an open store sees it.
  func overwrite(_ path: String) throws { try write(to: URL(filePath: path)) }

  func containsText(_ text: String) -> Bool {
    withUnsafeBytes { bytes in
      var start = bytes.baseAddress
      guard let end = start?.advanced(by: bytes.count - text.utf8.count + 1), let first = text.utf8.first else {
        return false
      }
      while let from = start, from < end, let found = memchr(from, Int32(first), end - from) {
        if memcmp(found, text, text.utf8.count) == 0 { return true }
        start = UnsafeRawPointer(found) + 1
      }
      return false
    }
  }
}

/// Returns the kind of error that `body` throws, or nil if it succeeds.
func failure<Value>(of body: () throws -> Value) -> SecureStoreError.Kind? {
  do {
    _ = try body()
    return nil
  } catch {
    return (error as? SecureStoreError)?.kind ?? .system
  }
}

/// Returns the description of the error that `body` throws, or nil if it succeeds.
func message<Value>(of body: () throws -> Value) -> String? {
  do {
    _ = try body()
    return nil
  } catch {
    return "\(error)"
  }
}

/// Runs `body` on that many threads at once, and passes on the first error.
func onThreads(_ count: Int, _ body: @escaping @Sendable (Int) throws -> Void) throws {
  final class Job {
    let run: () throws -> Void
    var result: Result<Void, any Error> = .success(())
    var thread: pthread_t = 0
    init(_ run: @escaping () throws -> Void) { self.run = run }
  }
  let jobs = (0..<count).map { number in Job { try body(number) } }
  for job in jobs {
    var thread: pthread_t = 0
    pthread_create(
      &thread, nil,
      { context in
        if let job = context.map({ Unmanaged<Job>.fromOpaque($0).takeUnretainedValue() }) {
          job.result = Result(catching: job.run)
        }
        return nil
      }, Unmanaged.passUnretained(job).toOpaque())
    job.thread = thread
  }
  for job in jobs { pthread_join(job.thread, nil) }
  for job in jobs { try job.result.get() }
}
