import SallyportWire

/// The parameters of a URL's query or of a form. One whose value is nil is left out.
///
/// `URLComponents` can't be used: it leaves a plus as it is, which a server reads as a space.
struct URLQuery: ExpressibleByDictionaryLiteral, CustomStringConvertible {
  private let parameters: [(name: String, value: String?)]

  init(dictionaryLiteral parameters: (String, String?)...) {
    self.parameters = parameters
  }

  var description: String {
    parameters.compactMap { name, value in value.map { "\(name)=\($0.percentEncoded)" } }.joined(separator: "&")
  }
}
