import SallyportTransport
import SallyportWire

/// What a `LivenessMonitor` needs of a connection. `ServerConnection` describes the members.
protocol MonitoredConnection: AnyObject {
  var isClosed: Bool { get }
  var localAddress: IPAddress? { get }
  var progress: ConnectionProgress? { get }

  func sendPing()
  func checkLiveness(within timeout: Interval)
  func abort(ifSilentFor interval: Interval)
}

extension ServerConnection: MonitoredConnection {}

/// Finds the connections to the gateway that have died in silence, as after a change of network or a sleep.
///
/// Each gets PINGs, and is suspect while one goes unanswered. Silence alone proves little, since the link may be slow
/// or the gateway busy. So a suspect is ended early only if another connection, which the owner dials for that purpose,
/// gets an answer meanwhile. Time is counted in ticks, so that a sleep is not taken for silence.
final class LivenessMonitor {
  static let tickInterval: Interval = .milliseconds(500)

  /// The ticks between PINGs on a connection that is in use, and on one that is idle. Most of a fleet is idle, and its
  /// PINGs cost the gateway as much as requests do.
  private static let ticksPerPing = 3
  private static let ticksPerIdlePing = 30
  /// The ticks for which a connection counts as in use after it has sent something, or the network has changed.
  private static let ticksInUse = 60
  /// The most bytes that a PING takes on the wire.
  private static let pingSize = 64
  /// The ticks of silence after which a suspect is ended although no other connection works either.
  private static let longestSilence = 30
  /// The time that a suspect still has to answer, once it is to be ended.
  private static let lastChance: Interval = .milliseconds(1500)
  /// The lowest rate, in bytes a second, at which a relay is expected to pass on what it has taken.
  private static let slowestRelay = 8 << 10
  private static let longestRelayDelayInSeconds = 30

  /// What is known of one connection. Times are numbers of ticks.
  private final class Watch {
    let connection: any MonitoredConnection
    var progress: ConnectionProgress
    /// The PING that is unanswered, with the number of bytes that were written ahead of it.
    var ping: (sentAt: Int, written: Int)?
    /// When the last PING that has been answered was sent. The handshake counts as one.
    var confirmedAt: Int
    /// The bytes that are known to have reached the gateway.
    var confirmedBytes: Int
    /// When it last showed a sign of life, or was sent a PING.
    var silentSince: Int
    /// The silence that makes it suspect. It is twice the last round trip, within limits.
    var patience = 2
    /// Whether it has been given its last chance.
    var isEnding = false
    /// When it last sent anything but a PING, or the network changed.
    var usedAt: Int

    init(_ connection: any MonitoredConnection, progress: ConnectionProgress, at now: Int) {
      self.connection = connection
      self.progress = progress
      confirmedAt = now
      confirmedBytes = progress.written
      silentSince = now
      usedAt = now
    }

    func isSuspect(at now: Int) -> Bool {
      ping != nil && now - silentSince >= patience
    }

    func update(at now: Int) {
      guard let latest = connection.progress else { return }
      // A PING waits behind an upload, whose progress is then the only sign of life.
      let isUploading = latest.acknowledged > progress.acknowledged && latest.acknowledged < latest.written
      if latest.received > progress.received || isUploading { silentSince = now }
      if latest.received > progress.received { isEnding = false }
      if latest.written - progress.written > (ping?.sentAt == now - 1 ? LivenessMonitor.pingSize : 0) { usedAt = now }
      progress = latest
      guard let answered = ping, !latest.awaitsPingAnswer else { return }
      ping = nil
      confirmedAt = answered.sentAt
      confirmedBytes = answered.written
      patience = min(max(2, 2 * (now - answered.sentAt)), LivenessMonitor.longestSilence / 2)
    }

    func pingIfNoneIsUnanswered(at now: Int) {
      guard ping == nil else { return }
      ping = (now, progress.written)
      silentSince = now
      connection.sendPing()
    }
  }

  private var now = 0
  private var watches: [Watch] = []
  /// The connections that speak HTTP/1.1, and so take no PING.
  private var unwatched: [(connection: any MonitoredConnection, openedAt: Int)] = []

  var isEmpty: Bool { watches.isEmpty && unwatched.isEmpty }
  /// Whether a new connection would show if a suspect is dead.
  var needsNewConnection: Bool { watches.contains { $0.isSuspect(at: now) && !$0.isEnding } }

  func isSuspect(_ connection: any MonitoredConnection) -> Bool {
    watches.contains { $0.connection === connection && $0.isSuspect(at: now) }
  }

  /// Watches a connection whose handshake has just ended, until it closes.
  func add(_ connection: any MonitoredConnection) {
    guard let progress = connection.progress else { return unwatched.append((connection, now)) }
    watches.append(Watch(connection, progress: progress, at: now))
    endDeadConnections()
  }

  /// Must be called every `tickInterval` while the monitor is not empty.
  func tick() {
    now += 1
    let lost = watches.filter { $0.connection.isClosed && $0.isEnding }
    watches.removeAll(where: \.connection.isClosed)
    unwatched.removeAll(where: \.connection.isClosed)
    for watch in lost { endUnwatched(sharingFateOf: watch) }
    for watch in watches { watch.update(at: now) }
    endDeadConnections()
    for watch in watches {
      let interval = now - watch.usedAt <= Self.ticksInUse ? Self.ticksPerPing : Self.ticksPerIdlePing
      if now.isMultiple(of: interval) { watch.pingIfNoneIsUnanswered(at: now) }
    }
  }

  /// Has idle connections checked as promptly as those in use, after the machine has changed network or slept.
  func noteNetworkChange() {
    for watch in watches { watch.usedAt = now }
  }

  private func endDeadConnections() {
    for suspect in watches where suspect.isSuspect(at: now) && !suspect.isEnding {
      let working = watches.last { $0 !== suspect && $0.confirmedAt >= suspect.silentSince }
      guard working != nil || now - suspect.silentSince >= Self.longestSilence else { continue }
      let hasMoved = working.map { $0.connection.localAddress != suspect.connection.localAddress } ?? false
      suspect.isEnding = true
      suspect.connection.checkLiveness(within: hasMoved ? Self.lastChance : Self.lastChance(of: suspect))
    }
  }

  /// Returns a last chance that is long enough for a slow relay to pass on the upload that it may hold.
  private static func lastChance(of suspect: Watch) -> Interval {
    let relayDelay = (suspect.progress.acknowledged - suspect.confirmedBytes) / slowestRelay
    return max(lastChance, .seconds(min(relayDelay, longestRelayDelayInSeconds)))
  }

  /// Ends the HTTP/1.1 connections that were made while the lost one worked, unless they are receiving.
  private func endUnwatched(sharingFateOf lost: Watch) {
    for (connection, openedAt) in unwatched where openedAt <= lost.silentSince {
      connection.abort(ifSilentFor: Self.lastChance)
    }
  }
}
