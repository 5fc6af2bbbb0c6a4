import SallyportPolicy
import SallyportTransport
import SallyportWire

/// The server connections that belong to one device connection. NTLM and Negotiate authenticate a connection rather
/// than a request, so whoever used it next would be taken for the same person.
struct PinnedRoutes {
  private static let limit: Int = 256

  private struct Key: Hashable {
    let origin: Origin
    let user: String
  }

  /// A whole itinerary is kept, so that a cluster's members stay in the same order.
  private var itineraries: [Key: Itinerary] = [:]

  /// Replaces `itinerary` if the request needs a private one. Later requests stay on it, since they come without the
  /// credential.
  mutating func apply(
    to itinerary: inout Itinerary, of request: borrowing RequestHead, by identity: Identity, to origin: Origin,
    in pool: ConnectionPool
  ) {
    let authenticatesConnection = Self.authenticatesConnection(request.fields)
    guard authenticatesConnection || !itineraries.isEmpty else { return }
    let key = Key(origin: origin, user: identity.user)
    if itineraries[key] == nil, authenticatesConnection {
      if itineraries.count >= Self.limit { retireAll(in: pool) }
      itineraries[key] = itinerary.madePrivate(in: pool)
    }
    itinerary = itineraries[key] ?? itinerary
  }

  mutating func retireAll(in pool: ConnectionPool) {
    for itinerary in itineraries.values { pool.retire(private: itinerary.route) }
    itineraries = [:]
  }

  private static func authenticatesConnection(_ fields: borrowing Fields) -> Bool {
    fields.values(.authorization).contains { fields[$0].namesConnectionAuthentication }
  }
}

extension Span where Element == UInt8 {
  /// Whether this challenge or credential is of a scheme that authenticates a connection.
  var namesConnectionAuthentication: Bool {
    starts(ignoringCaseWith: "ntlm") || starts(ignoringCaseWith: "negotiate") || starts(ignoringCaseWith: "kerberos")
  }
}
