import TestSupport
import Testing

@testable import SallyportClient

@Suite struct FileLocationTests {
  @Test func aWriterThatHasStoppedKeepsNobodyOutWhileItIsStillHeld() throws {
    let scratch = try Scratch()
    let location = FileLocation.path(scratch.path("file.part"))
    let first = try location.openForWriting(keeping: 0)
    try withExtendedLifetime((scratch, first)) {
      #expect(throws: ClientError.self) { try location.openForWriting(keeping: 0) }
      first.stopWriting()
      _ = try location.openForWriting(keeping: 0)
    }
  }
}
