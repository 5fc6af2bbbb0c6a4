import CPostgres
import Glibc

/// The one doorway to libpq's connections. It never waits long for a server that has fallen silent.
final class PostgresConnection {
  private static let patienceInSeconds: Int32 = 10
  /// The SQLSTATEs `lock_not_available` and `deadlock_detected`.
  private static let contentionStates: Set<String> = ["55P03", "40P01"]

  /// Once set, it is of no more use.
  private(set) var isBroken = false
  private let name: String
  private let handle: OpaquePointer?
  private var statementNames: [String: String] = [:]

  init(to address: PostgresAddress) throws(RegistryError) {
    name = address.description
    handle = address.withParameters { PQconnectdbParams($0, $1, 1) }
    PQsetNoticeProcessor(handle, { _, _ in }, nil)
    guard PQstatus(handle) == CONNECTION_OK, PQsetnonblocking(handle, 1) == 0 else { throw breakOff() }
  }

  deinit {
    PQfinish(handle)
  }

  var serverEncoding: String? { PQparameterStatus(handle, "server_encoding").map { String(cString: $0) } }

  /// Notices, without asking, that the server has closed it.
  func isClosed() -> Bool {
    // The server's last message comes before the end.
    isBroken || PQconsumeInput(handle) == 0 || PQconsumeInput(handle) == 0
  }

  func execute(script: String) throws(RegistryError) {
    _ = try results(ofSending: PQsendQuery(handle, script)) { _ in }
  }

  /// Rows are taken one at a time, so that a million need no more memory than one.
  func run(_ sql: String, _ values: [Value], each: (any Row) throws(RegistryError) -> Void) throws(RegistryError) -> Int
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

  /// The payloads of all that have arrived. If there is none, it waits up to that long for one.
  func notifications(waitingSeconds seconds: Int32) throws(RegistryError) -> [String] {
    var payloads: [String] = []
    while true {
      guard PQconsumeInput(handle) == 1 else { throw breakOff() }
      while let notification = PQnotifies(handle) {
        payloads.append(String(cString: notification.pointee.extra))
        PQfreemem(notification)
      }
      guard payloads.isEmpty, becomesReady(for: POLLIN, withinSeconds: seconds) else { return payloads }
    }
  }

  private func prepared(_ sql: String, for values: [Value]) throws(RegistryError) -> String {
    if let known = statementNames[sql] { return known }
    let pieces = sql.split(separator: "?", omittingEmptySubsequences: false)
    let text = pieces.enumerated().map { $0 == 0 ? "\($1)" : $1.first?.isNumber == true ? "$\($1)" : "$\($0)\($1)" }
      .joined()
    let statement = "s\(statementNames.count)"
    _ = try results(ofSending: PQsendPrepare(handle, statement, text, Int32(values.count), values.map(\.typeID))) { _ in
    }
    statementNames[sql] = statement
    return statement
  }

  /// All results are read even after an error, since libpq takes no command before that.
  private func results(ofSending status: Int32, each: (any Row) throws(RegistryError) -> Void) throws(RegistryError)
    -> Int
  {
    guard status == 1, !isBroken else { throw breakOff() }
    var changed = 0
    var failure = RegistryError?.none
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
      guard unsent >= 0 else { throw breakOff() }
      if unsent == 0, PQisBusy(handle) == 0 { return PQgetResult(handle) }
      guard becomesReady(for: unsent == 0 ? POLLIN : POLLIN | POLLOUT, withinSeconds: Self.patienceInSeconds) else {
        throw breakOff(because: "it has not answered for \(Self.patienceInSeconds) seconds")
      }
      guard PQconsumeInput(handle) == 1 else { throw breakOff() }
    }
  }

  private func becomesReady(for events: Int32, withinSeconds seconds: Int32) -> Bool {
    var watched = pollfd(fd: PQsocket(handle), events: Int16(events), revents: 0)
    // After a signal the caller finds nothing new, and comes back.
    return poll(&watched, 1, seconds * 1000) != 0
  }

  /// A result's other fields may quote the row, and so a token.
  private func error(in result: OpaquePointer) -> RegistryError {
    func field(_ code: Unicode.Scalar) -> String? {
      PQresultErrorField(result, Int32(code.value)).map { String(cString: $0) }
    }
    var error = RegistryError.unusable(name, field("M") ?? String(cString: PQresultErrorMessage(result)).onOneLine)
    error.isContention = field("C").map(Self.contentionStates.contains) ?? false
    return error
  }

  private func breakOff(because cause: String? = nil) -> RegistryError {
    isBroken = true
    return .unusable(name, cause ?? String(cString: PQerrorMessage(handle)).onOneLine)
  }
}

extension String {
  /// Without the indented advice that libpq adds.
  fileprivate var onOneLine: String {
    split(separator: "\n").filter { !$0.hasPrefix("\t") }.joined(separator: "; ")
  }
}
