import SallyportRegistry

/// Why a call is not served.
struct LocalRequestError: Error {
  let status: Int
  let sentence: String
  let field: (name: StaticString, value: String)?

  init(_ status: Int, _ sentence: String, field: (name: StaticString, value: String)? = nil) {
    self.status = status
    self.sentence = sentence
    self.field = field
  }
}

extension LocalRequestError {
  static var busy: LocalRequestError { LocalRequestError(503, "The registry is busy.", field: ("Retry-After", "5")) }

  /// For whatever a job has thrown.
  init(ofRegistry error: any Error) {
    let effect =
      (error as? RegistryError)?.mayHaveCommitted == true ? "This may or may not be saved" : "Nothing was changed"
    self = error as? LocalRequestError ?? LocalRequestError(503, "\(effect): \(error).", field: ("Retry-After", "5"))
  }
}
