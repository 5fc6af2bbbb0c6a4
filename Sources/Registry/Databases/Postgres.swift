import SallyportCrypto
import SallyportWire

/// A registry's database that several gateways share. It connects when it is first used, and again after a failure.
final class Postgres {
  /// For this long after a failure to connect, calls fail at once, so that a queue of them doesn't wait in turn.
  private static let pause: Interval = .milliseconds(250)

  /// Every statement has an index, but a plan that was made while a queue was empty would not use it. A node that hangs
  /// loses its locks before the others lose their patience.
  private static let settings: String = """
    SET search_path = sallyport; SET enable_seqscan = off; SET jit = off;
    SET idle_in_transaction_session_timeout = '5s'; SET lock_timeout = '8s';
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'
    """

  let address: PostgresAddress
  /// Marks its own notifications.
  let sender: String = randomText(count: 12)
  /// Runs on the first connection, and on each later one until it has succeeded.
  var preparation: ((Postgres) throws -> Void)?

  private var current: PostgresConnection?
  private var lastFailure: (error: RegistryError, at: Instant)?
  private var isInTransaction = false
  private var announced: Set<Int> = []

  init(at address: PostgresAddress) {
    self.address = address
  }

  /// A transaction ends with its connection, and must not go on in a new one.
  @discardableResult func connection() throws(RegistryError) -> PostgresConnection {
    if let current, isInTransaction || !current.isClosed() { return current }
    current = nil
    if let lastFailure, .now < lastFailure.at + Self.pause { throw lastFailure.error }
    let preparation = preparation.take()
    do {
      let fresh = try PostgresConnection(to: address)
      guard fresh.serverEncoding == "UTF8" else { throw RegistryError.unusable(name, "its encoding must be UTF8") }
      try fresh.execute(script: Self.settings)
      current = fresh
      try preparation?(self)
      return fresh
    } catch {
      let error = error as? RegistryError ?? .unusable(name, "\(error)")
      current = nil
      self.preparation = preparation
      lastFailure = (error, .now)
      throw error
    }
  }

  private func transaction<Result>(opening: String, news: Notification?, _ body: () throws -> Result) throws -> Result {
    let connection = try connection()
    isInTransaction = true
    announced = []
    defer { isInTransaction = false }
    var isCommitting = false
    do {
      try connection.execute(script: opening)
      let result = try body()
      let notifications = ((news.map { [$0] } ?? []) + Notification.all(about: announced)).map {
        "NOTIFY \(Notification.topic), '\($0.payload(from: sender))';"
      }
      isCommitting = opening != Self.reading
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
  private static let reading = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
  private static let writing = "BEGIN ISOLATION LEVEL READ COMMITTED"

  var name: String { address.description }

  func execute(script: String) throws(RegistryError) {
    try connection().execute(script: script)
  }

  func run(_ sql: String, _ values: [Value], each: (any Row) throws(RegistryError) -> Void) throws(RegistryError) -> Int
  {
    try connection().run(sql, values, each: each)
  }

  func transaction<Result>(_ kind: TransactionKind, _ body: () throws -> Result) throws -> Result {
    switch kind {
    case .reading: return try transaction(opening: Self.reading, news: nil, body)
    case .writing: return try transaction(opening: Self.writing, news: .roster, body)
    case .writingChannels:
      // Batches lock their channels in the order in which messages came, so two may wait for each other. One that has
      // to wait gives up soon, and runs again alone.
      let key = Lock.allChannels.key
      do {
        let opening = "\(Self.writing); SELECT pg_advisory_xact_lock_shared(\(key)); SET LOCAL lock_timeout = '10ms'"
        return try transaction(opening: opening, news: nil, body)
      } catch let error as RegistryError where error.isContention {
        return try transaction(opening: "\(Self.writing); SELECT pg_advisory_xact_lock(\(key))", news: nil, body)
      }
    }
  }

  func take(_ lock: Lock) throws(RegistryError) {
    try execute("SELECT pg_advisory_xact_lock(?)", Value(lock.key))
  }

  func announce(channels: some Sequence<Int>) {
    announced.formUnion(channels)
  }

  func hasUnannouncedWrites() -> Bool { false }

  /// Another server, one that has restarted, or tables that were made anew.
  func era() throws(RegistryError) -> String {
    try query("SELECT concat(pg_postmaster_start_time(), ' ', to_regclass('revision')::oid)") { $0.text(0) }.joined()
  }
}

extension Lock {
  /// Advisory locks belong to the whole database, so the keys are unlike any other program's. Releases that run side
  /// by side must agree on them.
  fileprivate var key: Int {
    let name =
      switch self {
      case .schema: "sallyport schema"
      case .allChannels: "sallyport channels"
      case .channels(let device): "sallyport channels of \(device)"
      }
    return Int(Digest(of: name.utf8Span.span).hex.prefix(15), radix: 16) ?? 0
  }
}
