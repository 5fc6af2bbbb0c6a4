public import FoundationEssentials
import SallyportCrypto
import SallyportSecureStore
import SallyportTransport
import SallyportWire

/// A certificate with its key, for application servers that ask for one.
public struct ClientIdentity: Sendable {
  let credential: CertifiedKey

  /// Reads an identity from the contents of a `.p12` or `.pfx` file.
  /// - Throws: A `ClientError` with `badRequest` if the password is wrong, the archive is damaged or has an obsolete
  ///   cipher, or it lacks a key or its certificate.
  public init(pkcs12: Data, password: String) throws(ClientError) {
    do {
      credential = try CertifiedKey(pkcs12: Array(pkcs12), password: password)
    } catch {
      let cause =
        switch error {
        case .notAnArchive: "it is no PKCS #12 archive"
        case .wrongPassword: "the password is wrong"
        case .obsoleteCipher: "its cipher is obsolete; export it again with AES"
        case .incomplete: "it lacks a key, or that key's certificate"
        case .unreadable(let error): error.description
        }
      throw ClientError(.badRequest, "the identity can't be used: \(cause)")
    }
  }

  init(_ credential: CertifiedKey) {
    self.credential = credential
  }

  /// An identifier that is derived from the certificate's issuer and serial number.
  public var id: String { credential.leaf.revocationKey.hex }
  /// The user that the certificate names, if it names one.
  public var name: String? { credential.leaf.userName }
  /// The end of the certificate's validity.
  public var expires: Date { Date(timeIntervalSince1970: Double(credential.leaf.expiry)) }
}

/// The identities in a device's store, which all its sessions choose from. Its calls block.
public struct ClientIdentities: Sendable {
  private struct Entry: Codable, Equatable {
    let certificates: String
    let key: String
  }

  private static let changes: Locked<Int> = Locked(0)
  /// A number that changes whenever this process changes any store's identities.
  static var generation: Int { changes.withLock { $0 } }

  private let records: KeyValueStore<Entry>

  init(in store: SecureStore) {
    records = KeyValueStore("identities", in: store)
  }

  /// Returns the stored identities, in the order of their `id`s.
  /// - Throws: A `SecureStoreError` if the store is locked or can't be read, or a `ClientError` with `badRequest` if a
  ///   stored identity can't be used.
  public func all() throws -> [ClientIdentity] {
    try credentials().map(ClientIdentity.init)
  }

  /// Stores an identity, in place of one with the same `id`. New connections can then present it.
  /// - Throws: A `SecureStoreError` if the store is locked or can't be written.
  public func add(_ identity: ClientIdentity) throws {
    let entry = try Entry(
      certificates: identity.credential.chain.map { try $0.pem() }.joined(), key: identity.credential.key.pem())
    try set(entry, for: identity)
  }

  /// Removes an identity, if it is stored. Connections that have presented it stay open.
  /// - Throws: A `SecureStoreError` if the store is locked or can't be written.
  public func remove(_ identity: ClientIdentity) throws {
    try set(nil, for: identity)
  }

  func credentials() throws -> [CertifiedKey] {
    try records.keys().sorted().compactMap(records.value).map {
      try CertifiedKey(certificate: $0.certificates, key: $0.key)
    }
  }

  private func set(_ entry: Entry?, for identity: ClientIdentity) throws {
    try records.update(identity.id) { $0 = entry }
    Self.changes.withLock { $0 += 1 }
  }
}
