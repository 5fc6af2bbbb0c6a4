import Testing

@testable import SallyportWire

@Suite struct TraceIDTests {
  static let id = "0af7651916cd43dd8448eb211c80319c"

  func trace(_ value: String) -> String? {
    var fields = Fields()
    fields.append("TraceParent", value)
    return TraceID(in: fields)?.hex
  }

  @Test(arguments: ["00-\(id)-b7ad6b7169203331-01", "01-\(id)-b7ad6b7169203331-00-later"])
  func reads(value: String) {
    #expect(trace(value) == Self.id)
  }

  @Test(arguments: [
    "", "00-\(id)-b7ad6b7169203331-01-later", "ff-\(id)-b7ad6b7169203331-01",
    "00-\(id.uppercased())-b7ad6b7169203331-01",
    "00-\(String(repeating: "0", count: 32))-b7ad6b7169203331-01", "00_\(id)_b7ad6b7169203331_01",
  ]) func ignores(value: String) {
    #expect(trace(value) == nil)
  }
}
