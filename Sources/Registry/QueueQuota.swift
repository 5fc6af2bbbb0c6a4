package import SallyportPolicy

/// The bound on all channels' queues together, with the share of each user and each app. It is used on one thread.
///
/// A user may hold as much as is still free, and so at most half. An app may hold seven times what is free. The app
/// stands for its application servers, since a message does not record who sent it. The figures are those of the last
/// count, with this process's own commits since.
package final class QueueQuota {
  private struct Usage {
    var total = 0
    var byUser: [CaselessName: Int] = [:]
    var byApp: [String: Int] = [:]

    mutating func add(_ bytes: Int, for owner: RegisteredDevice?) {
      total += bytes
      guard let owner else { return }
      byUser[CaselessName(owner.user), default: 0] += bytes
      byApp[owner.app, default: 0] += bytes
    }
  }

  /// What a message counts for beyond its payload, so that empty ones are bounded too.
  package static let messageOverhead = 128
  private static let appFactor = 7

  /// Whether there has been a count.
  package private(set) var isCounted = false
  /// Whether a message was refused, or much was added, since the last count. What other processes did matters then.
  package private(set) var needsEarlyCount = false

  private let findDevice: (String) -> RegisteredDevice?
  private var committed = Usage()
  /// The changes of the open transaction.
  private var pending = Usage()
  private var offeredSinceCount = 0

  package init(findingDevicesWith findDevice: @escaping (String) -> RegisteredDevice?) {
    self.findDevice = findDevice
  }

  /// The bytes that count against the bound.
  package var used: Int { committed.total }

  /// Counts anew. This reads every channel's row, and no message.
  package func count(in registry: Registry) throws(RegistryError) {
    var usage = Usage()
    try registry.forEachQueue { device, messages, bytes in
      usage.add(bytes + messages * Self.messageOverhead, for: findDevice(device))
    }
    committed = usage
    isCounted = true
    needsEarlyCount = false
    offeredSinceCount = 0
  }

  /// Whether a payload fits. `device` finds the channel's owner, and is called only when shares can matter.
  func admits(_ payloadSize: Int, within limit: Int, device: () throws(RegistryError) -> String?) throws(RegistryError)
    -> Bool
  {
    let size = payloadSize + Self.messageOverhead
    let free = limit - committed.total - pending.total - size
    offeredSinceCount += size
    if offeredSinceCount > limit / 16 { needsEarlyCount = true }
    guard free < limit - free, let device = try device() else { return true }
    let isAdmitted = findDevice(device).map { hasShare($0, for: size, leaving: free) } ?? (free >= 0)
    if !isAdmitted { needsEarlyCount = true }
    return isAdmitted
  }

  /// Records messages that the open transaction has added, or with negative numbers removed.
  func record(messages: Int, bytes: Int, for device: String) {
    pending.add(bytes + messages * Self.messageOverhead, for: findDevice(device))
  }

  func begin() {
    pending = Usage()
  }

  func commit() {
    committed.total += pending.total
    committed.byUser.merge(pending.byUser, uniquingKeysWith: +)
    committed.byApp.merge(pending.byApp, uniquingKeysWith: +)
    pending = Usage()
  }

  private func hasShare(_ owner: RegisteredDevice, for size: Int, leaving free: Int) -> Bool {
    let user = CaselessName(owner.user)
    let ofUser = max(0, committed.byUser[user, default: 0] + pending.byUser[user, default: 0])
    let ofApp = max(0, committed.byApp[owner.app, default: 0] + pending.byApp[owner.app, default: 0])
    return ofUser + size <= free && ofApp + size <= Self.appFactor * free
  }
}
