import FoundationEssentials
import SallyportClient
import Testing

@Suite struct RequestPriorityTests {
  private let url: URL

  init() throws {
    url = try #require(URL(string: "https://app.test/"))
  }

  @Test(arguments: [
    (RequestPriority.high, "u=1"), (.normal, "u=3"), (.low, "u=5"), (.background, "u=7"), (.low.incremental, "u=5, i"),
    (RequestPriority(urgency: 0, isIncremental: true), "u=0, i"), (RequestPriority(urgency: .min), "u=0"),
    (RequestPriority(urgency: .max), "u=7"),
  ])
  func aPriorityIsTheRequestsHeader(priority: RequestPriority, header: String) {
    var request = Request(url: url, headers: ["priority": "u=2"])
    request.priority = priority
    #expect(request.headers.values(for: "Priority") == [header])
    #expect(request.priority == priority)

    request.priority = nil
    #expect(request.headers.isEmpty && request.priority == nil)
  }

  @Test func aHeaderIsReadUnlessItIsMalformed() {
    let priority = Request(url: url, headers: ["Priority": "i, u=6"]).priority
    #expect(priority?.urgency == 6 && priority?.isIncremental == true)
    #expect(Request(url: url, headers: ["Priority": "very high"]).priority == nil)
  }
}
