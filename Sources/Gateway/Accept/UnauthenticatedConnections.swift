/// A worker's connections that have not authenticated yet, in the order of their arrival.
struct UnauthenticatedConnections {
  private var bySerial: [Int: DownstreamConnection] = [:]
  private var oldestSerial = 0
  private var nextSerial = 0

  var members: [DownstreamConnection] { Array(bySerial.values) }

  /// Gives the number by which to remove it.
  mutating func add(_ connection: DownstreamConnection) -> Int {
    defer { nextSerial += 1 }
    bySerial[nextSerial] = connection
    return nextSerial
  }

  mutating func remove(_ serial: Int) {
    bySerial[serial] = nil
    while oldestSerial < nextSerial, bySerial[oldestSerial] == nil { oldestSerial += 1 }
  }

  /// An honest device authenticates within two round trips, so the oldest is the least likely to be one.
  func oldest(ifMoreThan limit: Int) -> DownstreamConnection? {
    bySerial.count > limit ? bySerial[oldestSerial] : nil
  }
}
