import FoundationEssentials
package import SallyportCrypto
import SallyportProxy
import SallyportWire

/// A configuration profile (`.mobileconfig`) with the CAs, an identity and the relay.
package struct AppleProfile {
  static let mediaType = "application/x-apple-aspen-config"

  private let settings: RelaySettings
  private let identityType: String
  private let identityKeys: any Encodable

  /// Makes the profile of one device. Without a `password`, one is made up and put in the profile. With one, the device
  /// asks for it.
  package init(_ settings: RelaySettings, identity: CertifiedKey, password: String? = nil) throws(CryptoError) {
    let archivePassword = password ?? randomText(count: 20)
    let archive = try identity.pkcs12(
      named: settings.displayName, password: archivePassword, encryption: .legacy, isPasswordSecret: password != nil)
    self.settings = settings
    identityType = "com.apple.security.pkcs12"
    identityKeys = PKCS12Keys(content: Data(archive), password: password == nil ? archivePassword : nil)
  }

  /// Makes the profile for an MDM, with which each device enrols by SCEP.
  package init(enrollingBySCEP settings: RelaySettings) {
    self.settings = settings
    identityType = "com.apple.security.scep"
    identityKeys = SCEPPayloadKeys(content: SCEPKeys(gateway: settings.gateway, isExtractable: false))
  }

  /// Returns the profile as an XML property list.
  package func plist() throws(ProfileError) -> [UInt8] {
    let roots = settings.authorities.map { authority in
      let keys = RootKeys(content: Data(base64Encoded: authority.base64) ?? Data())
      return payload("com.apple.security.root", role: authority.fileName, name: authority.name, keys: keys)
    }
    let identity = payload(identityType, role: "identity", name: "Sallyport identity", keys: identityKeys)
    let relayKeys = RelayKeys(relays: [Relay(url: settings.relayURL, identity: identity.uuid)])
    let relay = payload(
      "com.apple.relay.managed", role: "relay", name: settings.displayName, keys: MergedKeys(relayKeys, settings.match))
    let profile = Payload(
      type: "Configuration", identifier: settings.identifier, name: settings.displayName,
      keys: ProfileKeys(content: roots + [identity, relay]))

    let encoder = PropertyListEncoder()
    encoder.outputFormat = .xml
    do {
      return Array(try encoder.encode(profile))
    } catch {
      throw ProfileError(description: "cannot write a property list")
    }
  }

  private func payload(_ type: String, role: String, name: String, keys: any Encodable) -> Payload {
    Payload(type: type, identifier: "\(settings.identifier).\(role)", name: name, keys: keys)
  }
}

/// A profile or one of its payloads: the keys that all of them have, and those of its type.
private struct Payload: Encodable {
  private enum CodingKeys: String, CodingKey {
    case type = "PayloadType"
    case identifier = "PayloadIdentifier"
    case uuid = "PayloadUUID"
    case version = "PayloadVersion"
    case name = "PayloadDisplayName"
  }

  let type: String
  let identifier: String
  let name: String
  let keys: any Encodable
  /// A UUID of version 8 that follows from the contents, so that the same configuration prints the same profile.
  let uuid: String

  init(type: String, identifier: String, name: String, keys: any Encodable) {
    self.type = type
    self.identifier = identifier
    self.keys = keys
    // XML has no way to write most controls and noncharacters, and a CA's name may have any.
    let scalars = name.unicodeScalars.filter { ![.control, .unassigned].contains($0.properties.generalCategory) }
    self.name = String(String.UnicodeScalarView(scalars))
    let contents = Array(identifier.utf8) + keys.json
    var bytes = Digest(of: contents.span).bytes
    bytes[6] = bytes[6] & 0x0F | 0x80
    bytes[8] = bytes[8] & 0x3F | 0x80
    uuid = UUID(uuid: bytes.withUnsafeBytes { $0.loadUnaligned(as: uuid_t.self) }).uuidString
  }

  func encode(to encoder: any Encoder) throws {
    var container = encoder.container(keyedBy: CodingKeys.self)
    try container.encode(type, forKey: .type)
    try container.encode(identifier, forKey: .identifier)
    try container.encode(uuid, forKey: .uuid)
    try container.encode(1, forKey: .version)
    try container.encode(name, forKey: .name)
    try keys.encode(to: encoder)
  }
}

private struct ProfileKeys: Encodable {
  enum CodingKeys: String, CodingKey {
    case content = "PayloadContent"
    case description = "PayloadDescription"
  }

  let content: [Payload]
  let description = "Sends connections to your organisation's listed servers through its gateway, and no others."
}

private struct RootKeys: Encodable {
  enum CodingKeys: String, CodingKey {
    case content = "PayloadContent"
  }

  let content: Data
}

private struct PKCS12Keys: Encodable {
  enum CodingKeys: String, CodingKey {
    case content = "PayloadContent"
    case password = "Password"
    case isExtractable = "KeyIsExtractable"
  }

  let content: Data
  let password: String?
  let isExtractable = false
}

private struct SCEPPayloadKeys: Encodable {
  enum CodingKeys: String, CodingKey {
    case content = "PayloadContent"
  }

  let content: SCEPKeys
}

private struct RelayKeys: Encodable {
  enum CodingKeys: String, CodingKey {
    case relays = "Relays"
  }

  /// The hops of one chain, and not alternatives.
  let relays: [Relay]
}

private struct Relay: Encodable {
  enum CodingKeys: String, CodingKey {
    case url = "HTTP2RelayURL"
    case identity = "PayloadCertificateUUID"
  }

  let url: String
  let identity: String
}
