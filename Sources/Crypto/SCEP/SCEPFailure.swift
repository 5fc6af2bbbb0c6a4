/// Why a SCEP request is refused, as the client is told (RFC 8894 §3.2.1.4).
package struct SCEPFailure: Error, Equatable, Sendable {
  package enum FailInfo: String, Sendable {
    case badAlg = "0"
    case badMessageCheck = "1"
    case badRequest = "2"
    case badCertID = "4"
  }

  package let failInfo: FailInfo
  package let text: String

  package init(_ failInfo: FailInfo, _ text: String) {
    self.failInfo = failInfo
    self.text = text
  }
}

extension SCEPFailure {
  static let unsupportedSignature = SCEPFailure(.badAlg, "The message must be signed with RSA and SHA-1 or SHA-2.")
  static let wrongSignature = SCEPFailure(.badMessageCheck, "The message's signature is wrong.")
  static let unsupportedType = SCEPFailure(.badRequest, "Only PKCSReq and RenewalReq are supported.")
  static let nothingPending = SCEPFailure(.badCertID, "No request is ever pending, so send the request again.")
  static let weakKey = SCEPFailure(
    .badAlg, "The key is too weak. Use RSA with at least 2048 bits; in an Apple profile, set Keysize to 2048.")
  /// The one answer to every envelope that does not yield a correctly signed request.
  static let undecryptable = SCEPFailure(
    .badMessageCheck,
    "The message can't be decrypted. It must hold a signed request, encrypted to the gateway's SCEP certificate.")
}
