import SallyportPolicy

extension DeviceClaims {
  /// The claims as the value of one column. Valid ones hold no space, so that separates them.
  var column: String { ([debugger ? "1" : "0", osId] + [osVersion].compactMap(\.self)).joined(separator: " ") }

  init?(column: String) {
    let words = column.split(separator: " ").map(String.init)
    guard words.count >= 2 else { return nil }
    self.init(osId: words[1], osVersion: words.dropFirst(2).first, debugger: words[0] == "1")
  }
}
