import SallyportCrypto
import SallyportWire

/// A PostgreSQL database that several gateways share. It connects when it is first used, and again after a failure.
final class Postgres {
  /// The time after a failure to connect during which calls fail at once, so that a queue of them doesn't wait in turn.
  private static let reconnectDelay: Interval = .milliseconds(250)

  /// The session's settings. Every statement has an index, but a plan that was made while a queue was empty would not
  /// use it. A node that hangs loses its locks before the others time out.
  private static let settings = """
    SET search_path = sallyport; SET enable_seqscan = off; SET jit = off;
    SET idle_in_transaction_session_timeout = '5s'; SET lock_timeout = '8s';
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') IN ('off', 'local')
    """

  let address: PostgresAddress
  /// A random id that marks this process's own notifications.
  let senderID = randomText(count: 12)
  /// A step that runs on the first connection, and on each later one until it has succeeded.
  var schemaSetup: ((Postgres) throws -> Void)?
  /// Whether a gateway uses this connection, which then keeps a restore off the registry, and waits for one.
  var isGateway = false

  private var current: PostgresConnection?
  private var lastFailure: (error: RegistryError, at: Instant)?
  private var isInTransaction = false
  private var channelsToNotify: Set<Int> = []
  /// The kinds of transaction take different locks, so one kind's timeout says nothing about another.
  private var lockTimeouts: [TransactionKind: LockTimeouts] = [:]

  init(at address: PostgresAddress) {
    self.address = address
  }

  /// Connects, and throws only for a fault that won't go away by waiting, such as a wrong password or format.
  func checkAccess() throws(RegistryError) {
    guard address.acceptsConnections else { return }
    do {
      try connection(classifyingFailure: true)
    } catch {
      if !error.isTransient { throw error }
    }
  }

  /// Returns the connection, and reconnects if it has closed or its server has become read-only. It never reconnects
  /// inside a transaction, which ends with its connection.
  @discardableResult func connection(classifyingFailure: Bool = false) throws(RegistryError) -> PostgresConnection {
    if let current, isInTransaction || !(current.isClosed() || current.hasBecomeReadOnly) { return current }
    current = nil
    if let lastFailure, .now < lastFailure.at + Self.reconnectDelay { throw lastFailure.error }
    let schemaSetup = schemaSetup.take()
    do {
      let fresh = try PostgresConnection(to: address, classifyingFailure: classifyingFailure)
      guard fresh.serverEncoding == "UTF8" else { throw RegistryError.unusable(name, "its encoding must be UTF8") }
      try fresh.execute(script: Self.settings)
      if isGateway { try fresh.execute(script: "SELECT pg_advisory_lock_shared(\(AdvisoryLock.inUse.key))") }
      current = fresh
      try schemaSetup?(self)
      return fresh
    } catch {
      let error = error as? RegistryError ?? .unusable(name, "\(error)")
      current = nil
      self.schemaSetup = schemaSetup
      lastFailure = (error, .now)
      throw error
    }
  }

  /// Keeps gateways from connecting for as long as this connection lasts. Returns false if one is connected. It waits a
  /// moment, since the server takes that long to notice that one has stopped.
  func excludeGateways() throws(RegistryError) -> Bool {
    do {
      try execute(script: "SET LOCAL lock_timeout = '1s'; SELECT pg_advisory_lock(\(AdvisoryLock.inUse.key))")
      return true
    } catch {
      guard error.isContention else { throw error }
      return false
    }
  }

  private func transaction<Result>(opening: String, message: NotifyMessage?, _ body: () throws -> Result) throws
    -> Result
  {
    let connection = try connection()
    isInTransaction = true
    channelsToNotify = []
    defer { isInTransaction = false }
    var isCommitting = false
    do {
      try connection.execute(script: opening)
      let result = try body()
      let notifications = ((message.map { [$0] } ?? []) + NotifyMessage.all(about: channelsToNotify)).map {
        "NOTIFY \(NotifyMessage.topic), '\($0.payload(from: senderID))';"
      }
      isCommitting = !opening.hasPrefix(Self.beginRead)
      // NOTIFY takes a lock too. After an error, COMMIT alone would roll back and report success.
      try connection.execute(script: "SET LOCAL lock_timeout = 0; \(notifications.joined()) COMMIT")
      return result
    } catch var error as RegistryError where isCommitting && connection.isBroken {
      error.mayHaveCommitted = true
      throw error
    } catch {
      try? connection.execute(script: "ROLLBACK")
      throw error
    }
  }
}

extension Postgres: Database {
  private static let beginRead = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
  private static let beginWrite = "BEGIN ISOLATION LEVEL READ COMMITTED"

  var name: String { address.description }

  func execute(script: String) throws(RegistryError) {
    try connection().execute(script: script)
  }

  func run(_ sql: String, _ values: [SQLParameter], each: (any ResultRow) throws(RegistryError) -> Void)
    throws(RegistryError) -> Int
  {
    try connection().run(sql, values, each: each)
  }

  /// Runs a transaction. The priority makes no difference, since the server's disk is not the gateway's to manage.
  func transaction<Result>(_ kind: TransactionKind, priority _: WritePriority, _ body: () throws -> Result) throws
    -> Result
  {
    let limit = lockTimeouts[kind]?.mayWait == false ? "; SET LOCAL lock_timeout = '1ms'" : ""
    do {
      let result =
        switch kind {
        case .reading: try transaction(opening: Self.beginRead + limit, message: nil, body)
        case .writing: try transaction(opening: Self.beginWrite + limit, message: .cachedRows, body)
        case .writingChannels: try writeChannels(opening: Self.beginWrite + limit, body)
        }
      lockTimeouts[kind] = nil
      return result
    } catch {
      lockTimeouts[kind, default: LockTimeouts()].record(error)
      throw error
    }
  }

  /// Batches lock their channels in the order in which messages came, so two may wait for each other. One that has to
  /// wait gives up soon, and runs again alone.
  private func writeChannels<Result>(opening: String, _ body: () throws -> Result) throws -> Result {
    let key = AdvisoryLock.allChannels.key
    var hasStarted = false
    do {
      let shared = "\(opening); SELECT pg_advisory_xact_lock_shared(\(key)); SET LOCAL lock_timeout = '10ms'"
      return try transaction(opening: shared, message: nil) {
        hasStarted = true
        return try body()
      }
    } catch let error as RegistryError where error.isContention && hasStarted {
      return try transaction(opening: "\(opening); SELECT pg_advisory_xact_lock(\(key))", message: nil, body)
    }
  }

  func acquire(_ lock: AdvisoryLock) throws(RegistryError) {
    try execute("SELECT pg_advisory_xact_lock(?)", SQLParameter(lock.key))
  }

  func notify(channels: some Sequence<Int>) {
    channelsToNotify.formUnion(channels)
  }

  func hasUnnotifiedWrites() -> Bool { false }

  /// Returns a value that changes with another server, a restart of the server, or tables that were created again.
  func epoch() throws(RegistryError) -> String {
    try query("SELECT concat(pg_postmaster_start_time(), ' ', to_regclass('revision')::oid)") { $0.text(0) }.joined()
  }
}

extension AdvisoryLock {
  /// The lock's key. Advisory locks belong to the whole database, so the keys are unlike any other program's. Releases
  /// that run side by side must agree on them.
  fileprivate var key: Int {
    let name =
      switch self {
      case .schema: "sallyport schema"
      case .inUse: "sallyport in use"
      case .allChannels: "sallyport channels"
      case .channels(let device): "sallyport channels of \(device)"
      }
    return Int(Digest(of: name.utf8Span.span).hex.prefix(15), radix: 16) ?? 0
  }
}
