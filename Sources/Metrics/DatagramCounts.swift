/// The datagrams of one UDP flow, or of many.
package struct DatagramCounts: Equatable, Sendable {
  /// Those that went from the device to the server.
  package var sent = 0
  /// Those that went from the server to the device.
  package var received = 0
  /// Those of the device that were not sent, because they were too large or too many at once.
  package var droppedToServer = 0
  /// Those of the server that were not passed on, because the device or the gateway was too slow for them.
  package var droppedToDevice = 0

  package init() {}

  package mutating func add(_ other: DatagramCounts) {
    sent += other.sent
    received += other.received
    droppedToServer += other.droppedToServer
    droppedToDevice += other.droppedToDevice
  }
}
