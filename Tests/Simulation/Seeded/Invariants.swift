import SallyportMetrics
import SallyportPolicy
import SallyportWire

@testable import SallyportProxy

/// What must hold in every seeded run, whatever its peers and its network do.
///
/// `Simulation.finish` adds two more: every task that the gateway began has one record, and every buffer, socket and
/// slot has been given back.
final class Invariants {
  private(set) var violations: [String] = []
  private let gateway: SimulatedGateway

  init(of gateway: SimulatedGateway) {
    self.gateway = gateway
  }

  func report(_ violation: String) {
    violations.append(violation)
  }

  // MARK: Nothing without a permit

  /// An address is dialled only if it is allowed now, for a task that is under way and whose user may reach it now.
  func checkDial(of address: SocketAddress, rights: SimulatedIntranet.Rights, tasks: [RandomTask]) {
    let recorded = Set(gateway.records.filter { $0.kind != .push }.map(\.traceID?.hex))
    let isWanted = tasks.contains { task in
      task.exchange != nil && !recorded.contains(task.traceID) && task.target.addresses.contains(address)
        && rights.allows(task.user, toReach: task.target)
    }
    if !isWanted || !rights.allows(address) { report("\(address) was dialled without a permit") }
  }

  /// A task reaches only its own server, and only if that was allowed at some time since it was sent.
  func checkArrival(of task: RandomTask, at target: SimulatedIntranet.Target, address: SocketAddress) {
    if target != task.target { report("\(task.name) reached \(target)") }
    if !task.rightsSinceSent.contains(where: { $0.allows(task.user, toReach: target) && $0.allows(address) }) {
      report("\(task.name) reached \(address) without a permit")
    }
  }

  /// Right after rights have changed, nothing that has lost its right is still running.
  func checkLiveTasks(rights: SimulatedIntranet.Rights, tasks: [RandomTask]) {
    for case let transaction as Transaction in gateway.workers.flatMap(\.tasks.members) {
      guard let task = tasks.first(where: { $0.traceID == transaction.record.task.traceID?.hex }) else { continue }
      let isAddressAllowed = transaction.metrics.connection.map { rights.allows($0.remote) } ?? true
      if !rights.allows(task.user, toReach: task.target) || !isAddressAllowed {
        report("\(task.name) outlived its right")
      }
    }
  }

  // MARK: The bytes

  /// Checks what the client and the servers have seen of a task.
  func checkEnds(of task: RandomTask, mustSucceed: Bool) {
    guard let exchange = task.exchange, task.isOverAtClient else { return report("\(task.name) never ended") }
    checkClient(exchange, of: task)
    for arrival in task.arrivals {
      check(arrival.stream, against: task.expectedAtServer, "the upload of \(task.name)")
    }

    let handledCount = task.arrivals.count(where: \.isHandled)
    let isIdempotent = task.method == "GET" || task.method == "PUT"
    if handledCount > (isIdempotent ? 3 : 1) { report("\(task.name) was handled \(handledCount) times") }

    guard mustSucceed else { return }
    let isAllowed = SimulatedIntranet.Rights().allows(task.user, toReach: task.target)
    if isAllowed, exchange.status != 200 || !exchange.hasEnded { report("\(task.name) failed without a fault") }
    if !isAllowed, exchange.status != 403, exchange.status != 407 { report("\(task.name) was not refused") }
  }

  private func checkClient(_ exchange: ClientExchange, of task: RandomTask) {
    guard let head = exchange.head else { return }
    guard head.status == 200 else {
      if exchange.refusal == nil { report("\(task.name) got a \(head.status) that no server sent") }
      return
    }
    if !task.isTunnel, head.fields.value("task") != "\(task.number)" {
      report("\(task.name) got the response of task \(head.fields.value("task") ?? "none")")
    }
    check(exchange, against: task.download, "the download of \(task.name)")
    for (path, push) in exchange.pushes {
      if path != "/pushed/\(task.number)" { report("\(task.name) was pushed \(path)") }
      check(push, against: task.pushedBody, "the push of \(task.name)")
    }
  }

  /// What has arrived is the start of what was sent, and it looks complete only if it is.
  private func check(_ stream: PeerStream, against expected: [UInt8], _ subject: String) {
    if !stream.received.isPrefix(of: expected) {
      report("\(subject) has a wrong byte")
    } else if stream.hasEnded, stream.received.count < expected.count {
      report("\(subject) ended cleanly after \(stream.received.count) of \(expected.count) bytes")
    }
  }

  // MARK: The records

  /// A task has at most one record, and has one if the gateway has received it. The record agrees with them.
  ///
  /// - Parameters:
  ///   - records: All the gateway's records.
  ///   - tasks: All the tasks.
  ///   - keptConnectionsOpen: Whether the gateway closed no idle connection, which a request could have crossed.
  func checkRecords(_ records: [TaskMetrics], of tasks: [RandomTask], keptConnectionsOpen: Bool) {
    for task in tasks {
      let own = records.filter { $0.kind != .push && $0.traceID?.hex == task.traceID }
      let wasReceived =
        task.exchange?.head != nil || !task.arrivals.isEmpty || (task.wasDroppedOnTheWire && keptConnectionsOpen)
      guard own.count == 1 else {
        if wasReceived || own.count > 1 { report("\(task.name) has \(own.count) records") }
        continue
      }
      if let user = own[0].user, user != task.user.rawValue { report("\(task.name) is recorded for \(user)") }
      if let status = task.exchange?.status, own[0].transactionMetrics.last?.status != status {
        report("\(task.name) got a \(status) that is not on record")
      }
    }
  }
}
