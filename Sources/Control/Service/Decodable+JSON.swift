import FoundationEssentials

extension Decodable {
  /// Decodes a request's body, with errors that tell the client what is wrong with it.
  init(json: [UInt8]) throws(LocalRequestError) {
    func name(_ path: [any CodingKey]) -> String {
      path.filter { $0.intValue == nil }.map(\.stringValue).joined(separator: ".")
    }
    do {
      self = try JSONDecoder().decode(Self.self, from: Data(json))
    } catch DecodingError.keyNotFound(let key, let context) {
      throw LocalRequestError(400, "The body has no \(name(context.codingPath + [key])).")
    } catch DecodingError.typeMismatch(_, let context), DecodingError.valueNotFound(_, let context) {
      throw LocalRequestError(
        400,
        context.codingPath.isEmpty
          ? "The body must be a JSON object." : "The \(name(context.codingPath)) has the wrong type.")
    } catch {
      throw LocalRequestError(400, "The body is not JSON in UTF-8, or holds a number that is out of range.")
    }
  }
}
