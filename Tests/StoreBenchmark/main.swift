// Makes one measurement for the workloads `sql` and `store` in Benchmarks. It prints the microseconds of CPU time for one
// operation of each kind, and fails if what it wrote comes back wrong.

import FoundationEssentials
import Glibc
import SallyportSecureStore

let rowCount = 100_000
let batchSize = 10_000
let readCount = 100_000
/// The rows that are read in the case that fits SQLite's page cache of 2 MB. The whole table is six times that.
let cachedRowCount = 5_000

struct BenchmarkFailure: Error {
  let reason: String
}

func cpuMicroseconds() -> Double {
  var time = timespec()
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time)
  return Double(time.tv_sec) * 1e6 + Double(time.tv_nsec) / 1e3
}

func measure(_ name: String, count: Int, _ body: () throws -> Void) throws {
  let start = cpuMicroseconds()
  try body()
  print(name, (cpuMicroseconds() - start) / Double(count))
}

/// Reads rows from among the first `limit`, in an order that jumps about.
func readRows(of contender: some Contender, below limit: Int) throws {
  for step in 0..<readCount {
    let id = step * 7919 % limit
    guard try contender.size(ofMessage: id) == Message(id: id).size else {
      throw BenchmarkFailure(reason: "row \(id) came back wrong")
    }
  }
}

func run(_ contender: some Contender) throws {
  try measure("insert", count: rowCount) {
    for first in stride(from: 0, to: rowCount, by: batchSize) {
      try contender.transaction {
        for id in first..<first + batchSize { try contender.insert(Message(id: id)) }
      }
    }
  }
  for (name, limit) in [("read", cachedRowCount), ("read-uncached", rowCount)] {
    try measure(name, count: readCount) { try readRows(of: contender, below: limit) }
    try measure("\(name)-in-transaction", count: readCount) {
      try contender.transaction { try readRows(of: contender, below: limit) }
    }
  }
}

/// Writes a GiB from memory through a handle, in pieces as a download does.
func writeFile(in folder: String) throws {
  let store = try SecureStore.create(at: folder, password: "benchmark")
  let size = 1 << 30
  let piece = Data((0..<256 << 10).map { _ in UInt8.random(in: 0...255) })
  let file = try store.openFile(at: "large", mode: .updating, creating: true)
  try measure("write", count: 1) {
    while file.offset < size { try file.write(piece) }
    try file.synchronize()
  }
  try file.seek(toOffset: 0)
  while file.offset < size {
    guard try file.read(upToCount: piece.count) == piece else {
      throw BenchmarkFailure(reason: "the file came back wrong")
    }
  }
}

let arguments = CommandLine.arguments
switch arguments.count == 3 ? arguments[1] : "" {
case "sqlite": try run(PlainSQLite(in: arguments[2]))
case "values": try run(Store(in: arguments[2], usesCodable: false))
case "codable": try run(Store(in: arguments[2], usesCodable: true))
case "file": try writeFile(in: arguments[2])
default:
  print("usage: StoreBenchmark sqlite|values|codable|file FOLDER")
  exit(2)
}
