// An app for the workload `transfer` in Benchmarks. It uses only the public API.
//
// It activates itself and provides a service that keeps the file it is sent. It then reads one command from each line,
// and prints the seconds that the command took by the clock.

import FoundationEssentials
import Glibc
import SallyportClient
import SallyportSecureStore

let serviceID = "com.example.transfer-file"
/// The path in the store of a file that has been copied or received.
let resultPath = "result"

struct UsageError: Error {}

/// Prints a line at once, which `print` would keep in a buffer.
func write(_ line: String) {
  write(STDOUT_FILENO, line + "\n", line.utf8.count + 1)
}

func activatedDevice(_ arguments: [String]) async throws -> Device {
  guard arguments.count == 7, let url = URL(string: arguments[1]) else { throw UsageError() }
  return try await Device.activate(
    store: arguments[3], password: "benchmark", gateway: Gateway(url, trust: Trust(contentsOfFile: arguments[2])),
    user: arguments[4], accessKey: arguments[5], app: arguments[6])
}

func run(_ words: [String], on device: Device) async throws {
  switch (words.first, words.count) {
  case ("copy", 2): try device.store.copyItem(at: words[1], to: resultPath)
  case ("send", 3):
    let service = LocalService(id: serviceID, app: words[2])
    _ = try await device.localServices.call(service, method: "transferFile", files: [words[1]])
  default: throw UsageError()
  }
}

do {
  let device = try await activatedDevice(CommandLine.arguments)
  try await device.localServices.provide(serviceID) { [store = device.store, resultPath] request in
    for file in request.files { try store.moveItem(at: file, to: resultPath) }
    return ServiceResponse()
  }
  write("ready")
  // Reading a line blocks, so it happens off the main actor.
  while let line = await Task.detached(operation: { readLine() }).value {
    let start = ContinuousClock.now
    try await run(line.split(separator: " ").map(String.init), on: device)
    write("\(start.duration(to: .now) / .seconds(1))")
  }
} catch is UsageError {
  write("usage: TransferBenchmark GATEWAY CA-FILE STORE USER ACCESS-KEY APP, and then `copy PATH` or `send PATH APP`")
  exit(2)
} catch {
  write("\(error)")
  exit(1)
}
