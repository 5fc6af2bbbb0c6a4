package import FoundationEssentials
package import SallyportDeviceProtocol
package import SallyportPolicy

// What apps say to each other, apart from the content of a call to a service. A connection carries one request.

/// The first message on a connection. Its sender is known only to be a process of the same user.
package enum BrokerRequest: BrokerMessage {
  /// Asks for a `VoucherOffer`.
  case describeVoucher
  /// Asks for the activation of the sender, which the user must consent to. The reply is an `EnrolmentResponse`.
  case vouch(request: VouchRequest)
  /// Asks a delegate for the `DelegatedKey` that unlocks the sender's store.
  case releaseKey(ticket: DelegationTicket)
  /// Says that a delegate has been unlocked.
  case delegateUnlocked
  /// Says that an unlocked delegate has a new view, under which a link that it has refused may pass.
  case delegateChanged
  /// Says that a process of this delegate has been locked.
  case delegateLocked(app: String)
  /// Asks for TLS. The reply is followed by the handshake, and that by a `PeerRequest`.
  case authenticate
}

/// A request from an app that has proved who it is.
package enum PeerRequest: BrokerMessage {
  /// Asks a delegate for the `DelegatedKey` with which it will unlock the sender's store from now on.
  case link(salt: String)
  /// Tells a delegate that the user is active in the sender.
  case activity
  /// Calls a service. The files follow once the provider has agreed, and its answer is a `ServiceContent` with its files.
  case call(service: LocalAppsView.Service, method: String, content: ServiceContent)

  package static var sizeLimit: Int { ServiceContent.sizeLimit }

  package var isValid: Bool {
    switch self {
    case .link, .activity: true
    case .call(_, let method, let content): method.utf8.count <= ServiceContent.nameLimit && content.isValid
    }
  }
}

/// The reply to a request.
package enum BrokerReply<Value: BrokerMessage>: BrokerMessage {
  case success(Value)
  case refusal(BrokerRefusal)

  package static var sizeLimit: Int { Value.sizeLimit }

  package var isValid: Bool {
    switch self {
    case .success(let value): value.isValid
    case .refusal(let refusal): refusal.isValid
    }
  }

  package func get() throws(BrokerRefusal) -> Value {
    switch self {
    case .success(let value): return value
    case .refusal(let refusal): throw refusal
    }
  }
}

/// A reply that only says yes.
package struct Acknowledgement: BrokerMessage {
  package init() {}
}

/// An app's refusal of a request.
package struct BrokerRefusal: BrokerMessage, Error {
  package enum Reason: String, Codable, Sendable {
    /// The app is locked, or its gateway refuses it.
    case locked
    /// The app doesn't do what was asked, or no longer does.
    case notOffered
    /// The administrator doesn't allow it, or the caller is not an app of the same user.
    case notEntitled
    case busy
    case tooLarge
    case malformed
    /// The user has not consented.
    case declined
    /// The gateway has refused or can't be reached, and `code` is its outcome.
    case gateway
    /// The app could not do it. `code` is the service's own, if it has given one.
    case failed
  }

  /// The most Unicode scalars of `code` and of `message`.
  private static let textLimit = 1024

  package let reason: Reason
  package let code: String?
  package let message: String?

  /// Makes a refusal. A text that is too long is cut off.
  package init(_ reason: Reason, code: String? = nil, message: String? = nil) {
    self.reason = reason
    self.code = code.map { String($0.unicodeScalars.prefix(Self.textLimit)) }
    self.message = message.map { String($0.unicodeScalars.prefix(Self.textLimit)) }
  }

  package var isValid: Bool { [code, message].allSatisfy { $0?.unicodeScalars.count ?? 0 <= Self.textLimit } }
}

/// What a new app needs to know of an app that can vouch for it.
package struct VoucherOffer: BrokerMessage {
  /// A file of CAs can be long.
  package static var sizeLimit: Int { 1 << 20 }

  package let app: String
  package let user: String
  package let gateways: [URL]
  /// The CAs that it trusts for the gateways, in PEM form.
  package let authorities: String
  package let trustsSystem: Bool
  package let passwordPolicy: StorePasswordPolicy?
  /// Its place among the authentication delegates, from 0, if it is one.
  package let delegateRank: Int?

  package init(
    app: String, user: String, gateways: [URL], authorities: String, trustsSystem: Bool,
    passwordPolicy: StorePasswordPolicy?, delegateRank: Int?
  ) {
    self.app = app
    self.user = user
    self.gateways = gateways
    self.authorities = authorities
    self.trustsSystem = trustsSystem
    self.passwordPolicy = passwordPolicy
    self.delegateRank = delegateRank
  }
}

extension EnrolmentResponse: BrokerMessage {}

/// What a delegate derives an app's key from. The app keeps it outside its store's encryption.
package struct DelegationTicket: Codable, Equatable, Sendable {
  package let app: String
  package let salt: String

  package init(app: String, salt: String) {
    self.app = app
    self.salt = salt
  }
}

/// A key with which a delegate unlocks one store.
package struct DelegatedKey: BrokerMessage {
  package let key: String

  package init(key: String) {
    self.key = key
  }

  package var isValid: Bool { key.utf8.count == 64 }
}
