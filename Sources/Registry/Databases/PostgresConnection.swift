import CPostgres
import Glibc

/// The wrapper around a libpq connection. It times out if the server stops answering.
final class PostgresConnection {
  private static let timeoutInSeconds: Int32 = 10
  /// The SQLSTATEs `lock_not_available` and `deadlock_detected`.
  private static let contentionStates: Set<String> = ["55P03", "40P01"]
  /// The SQLSTATE `read_only_sql_transaction`.
  private static let readOnlyState = "25006"
  /// The SQLSTATE classes for a failed connection, a lack of resources and an operator's intervention.
  private static let transientClasses: [String] = ["08", "53", "57"]

  /// Whether the connection has failed, after which it can't be used.
  private(set) var isBroken = false
  private let name: String
  private let handle: OpaquePointer?
  private var statementNames: [String: String] = [:]
  private var wasReadOnlyAtFirst = false
  private var hasRefusedWrite = false

  /// Connects. With `classifyingFailure`, a failure costs a second attempt, and its `isTransient` can be trusted.
  init(to address: PostgresAddress, classifyingFailure: Bool = false) throws(RegistryError) {
    name = address.description
    handle = address.withParameters { PQconnectdbParams($0, $1, 1) }
    PQsetNoticeProcessor(handle, { _, _ in }, nil)
    if PQstatus(handle) != CONNECTION_OK {
      var error = markBroken()
      if classifyingFailure { error.isTransient = failsOnlyForNow() || !address.acceptsConnections }
      throw error
    }
    guard PQsetnonblocking(handle, 1) == 0 else { throw markBroken() }
    wasReadOnlyAtFirst = isReadOnly
  }

  deinit {
    PQfinish(handle)
  }

  var serverEncoding: String? { parameter("server_encoding") }

  /// Whether the server has stopped taking writes, as a primary does that is fenced for a failover.
  var hasBecomeReadOnly: Bool { hasRefusedWrite || (isReadOnly && !wasReadOnlyAtFirst) }

  /// Servers report this setting from version 14 on. With an earlier one, the first write that is refused shows it.
  private var isReadOnly: Bool { parameter("default_transaction_read_only") == "on" }

  /// Whether the connection is broken or the server has closed it. This sends nothing to the server.
  func isClosed() -> Bool {
    // The server's last message comes before the end.
    isBroken || PQconsumeInput(handle) == 0 || PQconsumeInput(handle) == 0
  }

  func execute(script: String) throws(RegistryError) {
    _ = try results(ofSending: PQsendQuery(handle, script)) { _ in }
  }

  /// Runs a statement, and returns how many rows it changed. Rows are taken one at a time, so that a million need no
  /// more memory than one.
  func run(_ sql: String, _ values: [SQLParameter], each: (any ResultRow) throws(RegistryError) -> Void)
    throws(RegistryError) -> Int
  {
    let statement = try prepared(sql, for: values)
    let encoded = values.map(\.binaryForm)
    let lengths = encoded.map { Int32(clamping: $0?.count ?? 0) }
    // The last byte gives an empty value an address, since no address means null.
    let status = (Array(encoded.compactMap(\.self).joined()) + [0]).withUnsafeBytes { joined in
      var next = joined.bindMemory(to: CChar.self).baseAddress
      let starts = encoded.map { value in
        defer { next = next?.advanced(by: value?.count ?? 0) }
        return value == nil ? nil : next
      }
      return PQsendQueryPrepared(handle, statement, Int32(values.count), starts, lengths, values.map { _ in 1 }, 1)
    }
    // In any other mode the rows would pass unread.
    return try results(ofSending: status == 1 ? PQsetSingleRowMode(handle) : status, each: each)
  }

  /// Returns the payloads of all notifications that have arrived. If there is none, it waits up to that long for one.
  func notifications(waitingSeconds seconds: Int32) throws(RegistryError) -> [String] {
    var payloads: [String] = []
    while true {
      guard PQconsumeInput(handle) == 1 else { throw markBroken() }
      while let notification = PQnotifies(handle) {
        payloads.append(String(cString: notification.pointee.extra))
        PQfreemem(notification)
      }
      guard payloads.isEmpty, becomesReady(for: POLLIN, withinSeconds: seconds) else { return payloads }
    }
  }

  private func parameter(_ name: String) -> String? {
    PQparameterStatus(handle, name).map { String(cString: $0) }
  }

  /// Connects again, and returns whether that works or meets only servers that are busy or read-only. libpq gives the
  /// SQLSTATE of a failed connection only in a verbose message, which can't be asked for before the first attempt.
  private func failsOnlyForNow() -> Bool {
    PQsetErrorVerbosity(handle, PQERRORS_SQLSTATE)
    PQreset(handle)
    guard PQstatus(handle) != CONNECTION_OK else { return true }
    let message = String(cString: PQerrorMessage(handle))
    let states = message.split(separator: "\n").compactMap { line in
      line.split(separator: ":  ").dropFirst().last.flatMap { $0.count == 5 ? $0 : nil }
    }
    guard states.isEmpty else { return states.allSatisfy { Self.transientClasses.contains(String($0.prefix(2))) } }
    return ["session is read-only", "server is in hot standby mode"].contains(where: message.contains)
  }

  private func prepared(_ sql: String, for values: [SQLParameter]) throws(RegistryError) -> String {
    if let known = statementNames[sql] { return known }
    let text = Self.translatingPlaceholders(in: sql)
    let statement = "s\(statementNames.count)"
    _ = try results(ofSending: PQsendPrepare(handle, statement, text, Int32(values.count), values.map(\.typeID))) { _ in
    }
    statementNames[sql] = statement
    return statement
  }

  /// Rewrites SQLite's `?` and `?1` as PostgreSQL's `$1`.
  private static func translatingPlaceholders(in sql: String) -> String {
    let pieces = sql.split(separator: "?", omittingEmptySubsequences: false)
    var text = String(pieces[0])
    for (position, piece) in pieces.enumerated().dropFirst() {
      let isNumbered = piece.first?.isNumber == true
      text += isNumbered ? "$\(piece)" : "$\(position)\(piece)"
    }
    return text
  }

  /// Reads the results of the command that was sent with `status`. All results are read even after an error, since
  /// libpq takes no command before that.
  private func results(ofSending status: Int32, each: (any ResultRow) throws(RegistryError) -> Void)
    throws(RegistryError)
    -> Int
  {
    guard status == 1, !isBroken else { throw markBroken() }
    var changed = 0
    var failure: RegistryError?
    while let result = try nextResult() {
      defer { PQclear(result) }
      switch PQresultStatus(result) {
      case _ where failure != nil: break
      case PGRES_SINGLE_TUPLE: do { try each(PostgresRow(result: result)) } catch { failure = error }
      case PGRES_COMMAND_OK, PGRES_TUPLES_OK: changed = Int(String(cString: PQcmdTuples(result))) ?? 0
      default: failure = error(in: result)
      }
    }
    isBroken = PQstatus(handle) != CONNECTION_OK
    if let failure { throw failure }
    return changed
  }

  private func nextResult() throws(RegistryError) -> OpaquePointer? {
    while true {
      let unsent = PQflush(handle)
      guard unsent >= 0 else { throw markBroken() }
      if unsent == 0, PQisBusy(handle) == 0 { return PQgetResult(handle) }
      guard becomesReady(for: unsent == 0 ? POLLIN : POLLIN | POLLOUT, withinSeconds: Self.timeoutInSeconds) else {
        throw markBroken(because: "it has not answered for \(Self.timeoutInSeconds) seconds")
      }
      guard PQconsumeInput(handle) == 1 else { throw markBroken() }
    }
  }

  private func becomesReady(for events: Int32, withinSeconds seconds: Int32) -> Bool {
    var watched = pollfd(fd: PQsocket(handle), events: Int16(events), revents: 0)
    // After a signal the caller finds nothing new, and comes back.
    return poll(&watched, 1, seconds * 1000) != 0
  }

  /// Makes an error of a result's primary message and SQLSTATE. A result's other fields may quote the row, and so a
  /// token.
  private func error(in result: OpaquePointer) -> RegistryError {
    func field(_ code: Unicode.Scalar) -> String? {
      PQresultErrorField(result, Int32(code.value)).map { String(cString: $0) }
    }
    var error = RegistryError.unusable(name, field("M") ?? String(cString: PQresultErrorMessage(result)).onOneLine)
    let state = field("C") ?? ""
    hasRefusedWrite = hasRefusedWrite || state == Self.readOnlyState
    error.isContention = Self.contentionStates.contains(state)
    error.isTransient =
      error.isContention || state == Self.readOnlyState || Self.transientClasses.contains(where: state.hasPrefix)
    return error
  }

  private func markBroken(because cause: String? = nil) -> RegistryError {
    isBroken = true
    var error = RegistryError.unusable(name, cause ?? String(cString: PQerrorMessage(handle)).onOneLine)
    error.isTransient = true
    return error
  }
}

extension String {
  /// The message on one line, without the indented advice that libpq adds.
  fileprivate var onOneLine: String {
    split(separator: "\n").filter { !$0.hasPrefix("\t") }.joined(separator: "; ")
  }
}
