package import SallyportWire

/// The method and path of a request, with the others that its headers may make a server use.
package struct RequestedResource: Sendable {
  /// Stands for a request that can't be read, such as those in a sealed tunnel. It may be for any path.
  package static let unknown = RequestedResource(methods: [], paths: [])

  /// The headers by which frameworks let a client name another method.
  private static let methodHeaders: [StaticString] = [
    "x-http-method-override", "x-http-method", "x-method-override", "x-original-method", "x-forwarded-method",
  ]
  /// The headers by which they let it name another URL, and WebDAV's target of a MOVE or COPY.
  private static let urlHeaders: [StaticString] = [
    "x-original-url", "x-original-uri", "x-rewrite-url", "x-override-url", "x-forwarded-uri", "x-forwarded-path",
    "x-forwarded-prefix", "destination",
  ]
  /// The most methods, and the most paths, that are compared. A request with more counts as unknown.
  private static let readingLimit = 4

  let methods: [String]
  let paths: [RequestPath]

  var isUnknown: Bool { paths.isEmpty }

  private init(methods: [String], paths: [RequestPath]) {
    self.methods = methods
    self.paths = paths
  }

  package init(_ request: borrowing RequestHead) {
    var methods = Self.spellings(ofMethod: String(request.methodName))
    var paths = [RequestPath(request.path)]
    let fields = request.fields
    for field in fields.all where field.kind == .other && max(methods.count, paths.count) <= Self.readingLimit {
      let name = fields[field.name]
      let isMethod = Self.methodHeaders.contains { name.isHeaderName($0) }
      guard isMethod || Self.urlHeaders.contains(where: { name.isHeaderName($0) }) else { continue }
      let value = String(fields[field.value])
      // A server takes the whole value, or one member of the list that it may be.
      let members = value.split(separator: ",", maxSplits: Self.readingLimit).map { $0.drop(while: \.isWhitespace) }
      for text in Set(members.map(String.init) + [value]) {
        if isMethod {
          methods += Self.spellings(ofMethod: String(text.prefix { !$0.isWhitespace })).filter { !methods.contains($0) }
        } else {
          paths.append(RequestPath(Self.path(in: text).utf8Span.span))
        }
      }
    }
    self = max(methods.count, paths.count) > Self.readingLimit ? .unknown : Self(methods: methods, paths: paths)
  }

  /// Describes a request as a person or a log writes it.
  package init(method: String, url: String) {
    let path = Self.path(in: url)
    self.init(methods: Self.spellings(ofMethod: method), paths: [RequestPath(path.utf8Span.span)])
  }

  /// Returns what follows the authority of a URL. Text that is no absolute URL stays as it is.
  package static func path(in url: String) -> String {
    let afterScheme = url.utf8.drop(while: \.isLetter)
    guard afterScheme.starts(with: "://".utf8) else { return url }
    let rest = String(decoding: afterScheme.dropFirst(3).drop { !"/\\?#".utf8.contains($0) }, as: UTF8.self)
    return rest.isEmpty || rest.utf8.first == UInt8(ascii: "?") ? "/" + rest : rest
  }

  /// Returns the method as it is written and in upper case. Some servers take a method in any letter case, and to others
  /// `delete` is not `DELETE`.
  private static func spellings(ofMethod name: String) -> [String] {
    name.utf8.allSatisfy(\.isUppercase) || name == name.uppercased() ? [name] : [name, name.uppercased()]
  }
}

extension Span where Element == UInt8 {
  /// Whether this is the header's name. CGI and PHP turn all punctuation into underscores, so any stands for a dash.
  fileprivate func isHeaderName(_ lowercase: StaticString) -> Bool {
    guard count == lowercase.utf8CodeUnitCount else { return false }
    let name = lowercase.bytes
    for index in indices {
      let byte = self[index].isLetter || self[index].isDigit ? self[index].lowercased : UInt8(ascii: "-")
      guard byte == name[index] else { return false }
    }
    return true
  }
}
