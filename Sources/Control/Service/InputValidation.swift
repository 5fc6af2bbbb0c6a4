import SallyportConfiguration
import SallyportCrypto

extension String {
  /// The most bytes that a certificate's subject can hold.
  private static let nameSizeLimit = 256

  /// Validates the name of a user, group or app, and trims the spaces that typing or a spreadsheet leaves at its ends.
  func name(of what: String) throws(LocalRequestError) -> String {
    let name = String(drop(while: \.isWhitespace).reversed().drop(while: \.isWhitespace).reversed())
    guard !name.isEmpty, name.utf8.count <= Self.nameSizeLimit,
      !name.unicodeScalars.contains(where: {
        [.control, .lineSeparator, .paragraphSeparator].contains($0.properties.generalCategory)
      })
    else {
      throw LocalRequestError(400, "The \(what) must have 1 to \(Self.nameSizeLimit) bytes and no control character.")
    }
    return name
  }

  /// Validates text that must be usable as a header's value without escaping.
  func printable(_ what: String, upTo limit: Int) throws(LocalRequestError) -> String {
    guard utf8.count <= limit, utf8.allSatisfy({ (0x20...0x7E).contains($0) }) else {
      throw LocalRequestError(400, "The \(what) must be printable ASCII, at most \(limit) characters.")
    }
    return self
  }

  /// Validates the version that a device reports for its app or library.
  func version(of what: String) throws(LocalRequestError) -> String {
    try printable(what, upTo: 64)
  }

  /// Validates the id that a device reports for its machine.
  func machineID() throws(LocalRequestError) -> String {
    try printable("machineId", upTo: 64)
  }

  /// Cleans what a device reports as its name or its OS. Nothing depends on either, so no such text is refused.
  var deviceLabel: String? {
    let hidden: [Unicode.GeneralCategory] = [.control, .format, .lineSeparator, .paragraphSeparator]
    let visible = unicodeScalars.lazy.filter { !hidden.contains($0.properties.generalCategory) }.prefix(64)
    return try? String(String.UnicodeScalarView(visible)).name(of: "label")
  }

  /// Parses an end date into seconds since 1970. Returns nil for `never`.
  func endDate() throws(LocalRequestError) -> Int? {
    guard lowercased() != "never" else { return nil }
    guard let time = unixTime(inDate: self) else {
      throw LocalRequestError(400, "The end date must be like 2030-12-31 or 2030-12-31T17:00:00Z, or never.")
    }
    return time
  }

  /// Parses a certificate request in PEM form.
  func certificateRequest() throws(LocalRequestError) -> CertificateRequest {
    do {
      return try CertificateRequest(pem: self)
    } catch {
      throw LocalRequestError(400, "The csr can't be used: \(error).")
    }
  }
}

extension Int {
  /// Validates the lifetime of a key or a certificate, in seconds.
  func validatedLifetime() throws(LocalRequestError) -> Int {
    guard (1...3650 * 86400).contains(self) else {
      throw LocalRequestError(400, "The lifetime must be from 1 second to 10 years.")
    }
    return self
  }
}

extension [String] {
  private static let groupLimit = 1024

  /// Validates a list of groups, and returns it sorted and without duplicates.
  func groupNames() throws(LocalRequestError) -> [String] {
    guard count <= Self.groupLimit else {
      throw LocalRequestError(400, "A user may have at most \(Self.groupLimit) groups.")
    }
    return Set(try map { group throws(LocalRequestError) in try group.name(of: "group") }).sorted()
  }
}
