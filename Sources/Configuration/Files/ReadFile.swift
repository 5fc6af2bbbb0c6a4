import Glibc

/// The reason why a file couldn't be read.
package enum FileError: Error, CustomStringConvertible {
  case system(code: Int32)
  case larger(than: Int)

  package var description: String {
    switch self {
    case .system(let code): String(cString: strerror(code))
    case .larger(let limit): "it is larger than \(Units.bytes.text(for: limit))"
    }
  }
}

/// Reads a whole file. The limit applies to the bytes read, since a device or a pipe has no size to ask for.
package func readFile(at path: String, limit: Int = 64 << 20) throws(FileError) -> [UInt8] {
  guard let file = fopen(path, "rbe") else { throw .system(code: errno) }
  defer { fclose(file) }
  var contents: [UInt8] = []
  var block = [UInt8](repeating: 0, count: 64 << 10)
  while feof(file) == 0 {
    let count = Int(fread(&block, 1, block.count, file))
    guard ferror(file) == 0 else { throw .system(code: errno) }
    guard contents.count + count <= limit else { throw .larger(than: limit) }
    contents += block[..<count]
  }
  return contents
}

func isFolder(_ path: String) -> Bool {
  var status = stat()
  return stat(path, &status) == 0 && status.st_mode & S_IFMT == S_IFDIR
}

/// Returns `path` up to and including its last slash; empty if it has none.
func folderPrefix(of path: String) -> String {
  path.utf8.lastIndex(of: UInt8(ascii: "/")).map { String(decoding: path.utf8[...$0], as: UTF8.self) } ?? ""
}
