/// The fields of a task record that commands read back.
struct ParsedRecord: Decodable {
  struct TaskInterval: Decodable {
    let start: String
    let duration: Double
  }

  struct Attempt: Decodable {
    struct Request: Decodable {
      let method: String?
      let url: String?
    }

    struct Response: Decodable {
      let status: Int?
    }

    let request: Request
    let response: Response?
    let isProxyConnection: Bool?
    let isReusedConnection: Bool?
    let remoteAddress: String?
    let negotiatedTLSProtocolVersion: String?
    let countOfResponseBodyBytesReceived: Int?
    let domainLookupStartDate: String?
    let domainLookupEndDate: String?
    let connectStartDate: String?
    let secureConnectionStartDate: String?
    let secureConnectionEndDate: String?
    let connectEndDate: String?
    let requestStartDate: String?
    let requestEndDate: String?
    let responseStartDate: String?
    let responseEndDate: String?
  }

  let id: String
  let kind: String
  let outcome: String
  let cause: String?
  let user: String?
  let groups: [String]?
  let certificateGroups: [String]?
  let device: String?
  let app: String?
  let wouldDeny: Bool?
  let isProbe: Bool?
  let isTerminated: Bool?
  let isPublished: Bool?
  let taskInterval: TaskInterval
  let transactionMetrics: [Attempt]
}
