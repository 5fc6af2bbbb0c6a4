import SallyportWire

/// One answer of `GET /api/v1/transactions`.
struct TransactionPage {
  private struct Answer: Decodable {
    let cursor: String
    let isComplete: Bool
    let transactions: [ParsedRecord]
  }

  let cursor: String
  let isComplete: Bool
  /// The records, oldest first, each with its bytes as the log has them.
  let entries: [(record: ParsedRecord, json: ArraySlice<UInt8>)]

  init(from client: AdminClient, query: AdminClient.Query) throws(AdminClient.CallError) {
    let json = try client.send(.get, "transactions", query: query)
    let answer: Answer = try client.decode(json)
    cursor = answer.cursor
    isComplete = answer.isComplete
    entries = zip(answer.transactions, Self.innerObjects(of: json)).map { ($0, $1) }.reversed()
  }

  /// Returns the bytes of each record in the answer. Decoding and encoding again would reorder the fields, and lose
  /// those that a newer gateway adds.
  private static func innerObjects(of json: [UInt8]) -> [ArraySlice<UInt8>] {
    var objects: [ArraySlice<UInt8>] = []
    var index = 0
    var start = 0
    var depth = 0
    var isInString = false
    while index < json.count {
      switch Unicode.Scalar(json[index]) {
      case "\\": index += 1
      case "\"": isInString.toggle()
      case "{" where !isInString:
        depth += 1
        if depth == 2 { start = index }
      case "}" where !isInString:
        if depth == 2 { objects.append(json[start...index]) }
        depth -= 1
      default: break
      }
      index += 1
    }
    return objects
  }
}
