/// Bounds the datagrams that the flows of one connection from a device send in one turn of the loop.
///
/// A datagram costs the device three bytes and the gateway a system call, so one read of tiny ones could otherwise hold
/// a worker up for a tenth of a second.
final class DatagramAllowance {
  /// As many as one read of 128 KiB holds, if they have 128 bytes each.
  static let perTurn = 1024

  private var turnTime: UInt64 = 0
  private var count = 0

  /// Counts a datagram, and returns false if it is one too many for the turn that began at this time.
  func admit(inTurnAt time: UInt64) -> Bool {
    if time != turnTime {
      turnTime = time
      count = 0
    }
    count += 1
    return count <= Self.perTurn
  }
}
