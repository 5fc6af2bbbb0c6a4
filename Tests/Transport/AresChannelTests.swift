import Glibc
import SallyportWire
import Testing

@testable import SallyportTransport

@Suite struct AresChannelTests {
  @Test func aSilentServerCannotUseUpTheQueryIDs() throws {
    let silent = Descriptor(number: socket(AF_INET, Int32(SOCK_DGRAM.rawValue), 0))
    defer { silent.close() }
    let bound = SocketAddress(IPAddress(v4: 0x7F00_0001), port: 0).withSystemAddress { bind(silent.number, $0, $1) }
    try #require(bound == 0)
    let server = try #require(silent.localAddress)
    let loop = try EventLoop()
    let channel = try AresChannel(server: server, timeout: .milliseconds(5), on: loop)
    var failures: [ResolutionFailure] = []
    func ask() {
      channel.query("wiki.test", for: .aaaa) { answer in
        if case .failure(let failure) = answer { failures.append(failure) }
        if failures.count > AresChannel.queryLimit { loop.stop() }
      }
    }

    for _ in 0...AresChannel.queryLimit { ask() }
    try #require(failures == [.tooManyLookups])
    loop.run()
    ask()
    loop.run()
    #expect(failures.count(where: { $0 == .timedOut }) == AresChannel.queryLimit + 1)
    channel.retire()
  }
}
