import SallyportWire
import Testing

@testable import SallyportProxy

@Suite struct RewritingTests {
  @Test(arguments: [
    ([("Sallyport-Id", "1"), ("sallyport_assertion", "2"), ("X-Sallyport-A", "3")], ["X-Sallyport-A: 3"]),
    ([("Proxy-Authorization", "Bearer a"), ("Authorization", "Bearer b")], ["Authorization: Bearer b"]),
    ([("Proxy-Status", "Sallyport; error=x"), ("Proxy-Status", "\"sallyport\"")], []),
    (
      [("Proxy-Status", "cdn; details=\"a, sallyport\", sallyport; error=x, edge")],
      ["Proxy-Status: cdn; details=\"a, sallyport\", edge"]
    ),
    ([("Proxy-Status", "cdn; a=\""), ("Proxy-Status", "\", sallyport; error=x")], []),
  ])
  func nobodySpeaksInTheGatewaysName(given: [(String, String)], expected: [String]) {
    var fields = Fields()
    for (name, value) in given { fields.append(name: name.utf8Span.span, value: value.utf8Span.span) }
    fields.removeGatewayHeaders()
    #expect(fields.all.map { "\(String(fields[$0.name])): \(String(fields[$0.value]))" } == expected)
  }
}
