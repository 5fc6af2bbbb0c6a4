import Testing

@testable import SallyportConfiguration

struct ChannelTotalSizeTests {
  @Test(arguments: [("", 16 << 30), ("queue_size: 64GiB", 256 << 30), ("total_size: 1MiB", 1 << 20)])
  func itIsReadOrLeavesRoomForTheLargestQueue(keys: String, size: Int) throws {
    #expect(try ConfigurationFixture().load("channels: {\(keys)}").channels.totalSize == size)
  }

  @Test func itMustHoldTheLargestMessages() throws {
    #expect(try ConfigurationFixture().refusal(of: "channels: {total_size: 512KiB}").contains("from 1MiB"))
  }
}
