import Glibc

private nonisolated(unsafe) let harness: Harness = {
  guard let target = getenv("SALLYPORT_FUZZ").flatMap({ FuzzTarget(rawValue: String(cString: $0)) }) else {
    fatalError("SALLYPORT_FUZZ must be one of \(FuzzTarget.allCases.map(\.rawValue))")
  }
  do { return try target.makeHarness() } catch { fatalError("\(error)") }
}()

/// libFuzzer brings `main`, and keeps the input that makes this crash.
@_cdecl("LLVMFuzzerTestOneInput") public func testOneInput(_ start: UnsafePointer<UInt8>?, _ count: Int) -> CInt {
  do { try harness(Array(UnsafeBufferPointer(start: start, count: count))) } catch { fatalError("\(error)") }
  return 0
}
