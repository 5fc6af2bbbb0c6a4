import FoundationEssentials
import Glibc
import SallyportConfiguration
import SallyportSecureStore

extension Command {
  static let storeCat = Command(
    name: "store cat", summary: "Print a file of a store",
    operands: [Operand(name: "PATH", help: "The file in the store")], options: [.store.required],
    example: "sallyport store cat notes/plan.txt --store vault", run: runCat)

  static let storePut = Command(
    name: "store put", summary: "Write stdin to a file of a store",
    operands: [Operand(name: "PATH", help: "The file to make or replace; missing folders are made")],
    options: [.store.required], example: "sallyport store put notes/plan.txt --store vault <plan.txt", run: runPut)

  static let storeRemove = Command(
    name: "store rm", summary: "Remove a file or folder from a store",
    operands: [Operand(name: "PATH", help: "The file or folder in the store")], options: [.recursive, .store.required],
    example: "sallyport store rm notes/plan.txt --store vault", run: runRemove)
}

extension Option {
  fileprivate static let recursive = Option(flag: "--recursive", help: "Remove a folder with all that it holds")
}

/// The bytes that are copied at a time: few enough to stay in the processor's cache from one step to the next.
private let pieceSize = 256 << 10

private func runCat(_ arguments: Arguments) throws(CommandFailure) {
  let store = try arguments.unlockedStore()
  try CommandFailure.catching {
    let file = try store.openFile(at: arguments.operands[0])
    while case let piece = try file.read(upToCount: pieceSize), !piece.isEmpty {
      try piece.withUnsafeBytes {
        guard write(buffer: $0, to: STDOUT_FILENO) else {
          throw CommandFailure.failed("cannot write the result: \(systemError)")
        }
      }
    }
  }
}

private func runPut(_ arguments: Arguments) throws(CommandFailure) {
  let store = try arguments.unlockedStore()
  let path = arguments.operands[0]
  let slash = path.utf8.lastIndex(of: UInt8(ascii: "/"))
  guard path.utf8.last != UInt8(ascii: "/") else { throw arguments.usageError("PATH must end in the file's name") }
  try CommandFailure.catching {
    if let slash {
      try store.createDirectory(
        at: String(decoding: path.utf8[..<slash], as: UTF8.self), withIntermediateDirectories: true)
    }
    try store.replaceFile(at: path) { file in
      var piece = Data(count: pieceSize)
      var count = pieceSize
      while count == pieceSize {
        count = try piece.withUnsafeMutableBytes { try fillFromStandardInput($0) }
        try file.write(piece.prefix(count))
      }
    }
  }
}

/// Fills `buffer` from stdin, and returns the count, which is short only at the end of the input.
private func fillFromStandardInput(_ buffer: UnsafeMutableRawBufferPointer) throws(CommandFailure) -> Int {
  var done = 0
  while done < buffer.count {
    let count = read(STDIN_FILENO, buffer.baseAddress?.advanced(by: done), buffer.count - done)
    if count == 0 { break }
    guard count > 0 || errno == EINTR else { throw .failed("cannot read stdin: \(systemError)") }
    done += max(count, 0)
  }
  return done
}

private func runRemove(_ arguments: Arguments) throws(CommandFailure) {
  let store = try arguments.unlockedStore()
  let path = arguments.operands[0]
  func holdsItems() throws(CommandFailure) -> Bool {
    do { return try !store.contentsOfDirectory(at: path).isEmpty } catch {
      guard error.kind == .notDirectory else { throw CommandFailure(error) }
      return false
    }
  }
  if !arguments.has(.recursive), try holdsItems() {
    throw .failed("\(path.quoted) is a folder that is not empty; add --recursive to remove all that it holds")
  }
  do { try store.removeItem(at: path) } catch { throw CommandFailure(error) }
}
