import Glibc
package import SallyportConfiguration
import SallyportPolicy
import SallyportTransport
import SallyportWire

package struct StartupError: Error, CustomStringConvertible {
  package let description: String
}

/// The running process: a worker on each core, and a main loop for signals and the admin listener.
/// Apart from its constants, it is used on the main loop only.
package final class Gateway: @unchecked Sendable {
  /// How long a log destination that is stuck may delay the exit.
  private static let logPatience: Interval = .seconds(2)

  let loop: EventLoop
  let deployment: Deployment
  let shared: Shared
  private(set) var isDraining: Bool = false

  private let workers: [Worker]
  private let address: SocketAddress
  private let adminListener: Listener?

  /// Binds the listeners and opens the log, so that all that can fail has failed before `run`.
  package init(_ configuration: Configuration) throws {
    Self.prepareProcess()
    loop = try EventLoop()
    let loops = try (0..<(configuration.workers ?? availableCores)).map { _ in try EventLoop() }
    let listeners = try Self.listen(at: configuration.listen, on: loops)
    adminListener = try configuration.admin.flatMap { [loop] in try Self.listen(at: $0.listen, on: [loop]).first }
    address = listeners[0].address
    let deployment = try Deployment(configuration, listeners: [address, adminListener?.address].compactMap { $0 })
    let shared = try Shared(configuration)
    workers = try zip(loops, listeners).map { try Worker(on: $0, listener: $1, deployment: deployment, shared: shared) }
    self.deployment = deployment
    self.shared = shared
  }

  /// Serves until SIGTERM or SIGINT, and returns when the transactions that were running have drained.
  package func run() throws {
    loop.handleSignal(SIGTERM) { self.drain() }
    loop.handleSignal(SIGINT) { self.drain() }
    loop.handleSignal(SIGHUP) { self.shared.diagnostics.say("SIGHUP is ignored; restart to apply a new configuration") }
    for worker in workers { try startThread { worker.run() } }
    if let adminListener {
      AdminConnection.serve(adminListener, for: self)
      shared.diagnostics.say("admin endpoints at http://\(adminListener.address)")
    }
    shared.diagnostics.say("listening on \(address)")
    loop.run()

    let deadline = Instant.now + Self.logPatience
    shared.transactionLog?.waitUntilWritten(deadline: deadline)
    shared.diagnostics.log.waitUntilWritten(deadline: deadline)
  }

  /// Puts a question to every worker on its own loop, and hands the answers to `completion` on this one.
  func ask<Answer: Sendable>(
    _ question: @escaping @Sendable (Worker, _ reply: @escaping @Sendable (Answer) -> Void) -> Void,
    completion: @escaping ([Answer]) -> Void
  ) {
    let survey = Survey(expecting: workers.count, completion: completion)
    for worker in workers {
      worker.loop.post { question(worker) { answer in self.loop.post { survey.add(answer) } } }
    }
  }

  /// A second signal stops the waiting.
  private func drain() {
    let patience = isDraining ? .seconds(0) : deployment.configuration.timeouts.drain
    if !isDraining { shared.diagnostics.say("draining; signal again to stop at once") }
    isDraining = true
    ask { worker, reply in
      worker.drain(within: patience) { reply(()) }
    } completion: { (_: [Void]) in
      self.loop.stop()
    }
  }

  private static func listen(at address: SocketAddress, on loops: [EventLoop]) throws(StartupError) -> [Listener] {
    do {
      return try Listener.group(at: address, on: loops)
    } catch {
      throw StartupError(description: "cannot listen on \(address): \(error)")
    }
  }

  private static func prepareProcess() {
    // A log's reader that goes away must not take the gateway with it.
    signal(SIGPIPE, SIG_IGN)
    signal(SIGXFSZ, SIG_IGN)
    // The usual soft limit of 1,024 descriptors would hold some 500 tunnels.
    var limit = rlimit()
    let descriptors = __rlimit_resource_t(RLIMIT_NOFILE.rawValue)
    guard getrlimit(descriptors, &limit) == 0 else { return }
    limit.rlim_cur = limit.rlim_max
    setrlimit(descriptors, &limit)
    // Once there are threads, each doubling of the kernel's table of descriptors stalls them all for milliseconds.
    let high = fcntl(STDERR_FILENO, F_DUPFD, Int32(min(limit.rlim_cur, 1 << 16)) - 1)
    if high >= 0 { close(high) }
  }
}

/// The answers to one question, gathered on the main loop.
private final class Survey<Answer>: @unchecked Sendable {
  private let expectedCount: Int
  private let completion: ([Answer]) -> Void
  private var answers: [Answer] = []

  init(expecting count: Int, completion: @escaping ([Answer]) -> Void) {
    expectedCount = count
    self.completion = completion
  }

  func add(_ answer: Answer) {
    answers.append(answer)
    if answers.count == expectedCount { completion(answers) }
  }
}
