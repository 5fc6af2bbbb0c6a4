import SallyportCrypto
import SallyportProxy

/// The declarations that give a managed Apple device the CAs, a SCEP identity and the relay, with the files to which
/// their assets refer. A declaration can't hold a certificate or a credential, so the MDM must serve those.
package struct AppleDeclarations: Encodable {
  private let declarations: [Declaration]
  /// What the MDM must serve, by its address.
  private let assets: [String: Asset]

  /// - Parameters:
  ///   - settings: The relay and the CAs.
  ///   - assetURL: The address below which the MDM serves the assets, without a slash at its end.
  package init(_ settings: RelaySettings, assetURL: String) {
    var declarations: [Declaration] = []
    var assets: [String: Asset] = [:]

    func declare(_ type: String, role: String, payload: any Encodable) -> String {
      // An identifier should have at most 64 bytes, so the gateway's name may not fit.
      let identifier = "sallyport.\(derivedText(count: 8, from: settings.gateway)).\(role)"
      declarations.append(Declaration(type: "com.apple.\(type)", identifier: identifier, payload: payload))
      return identifier
    }
    func declareAsset(_ type: String, fileName: String, _ asset: Asset) -> String {
      let url = "\(assetURL)/\(fileName)"
      assets[url] = asset
      let payload = [
        "Reference": ["DataURL": url, "ContentType": asset.contentType], "Authentication": ["Type": "MDM"],
      ]
      return declare(
        "asset.credential.\(type)", role: "asset.\(derivedText(count: 8, from: fileName))", payload: payload)
    }

    let roots = settings.authorities.map { authority in
      let asset = Asset(contentType: "application/pem", content: authority.pem)
      let reference = declareAsset("certificate", fileName: authority.fileName, asset)
      return declare(
        "configuration.security.certificate", role: "ca.\(derivedText(count: 8, from: authority.pem))",
        payload: ["CredentialAssetReference": reference])
    }
    let credential = SCEPKeys(gateway: settings.gateway, isExtractable: nil)
    let identity = declareAsset(
      "scep", fileName: "scep.json", Asset(contentType: "application/json", content: credential))
    let hops = [["HTTP2RelayURL": settings.relayURL, "IdentityAssetReference": identity]]
    let relayKeys = MergedKeys(["VisibleName": settings.displayName], ["Relays": hops])
    let relay = declare("configuration.network.relay", role: "relay", payload: MergedKeys(relayKeys, settings.match))
    _ = declare("activation.simple", role: "activation", payload: ["StandardConfigurations": roots + [relay]])

    self.declarations = declarations
    self.assets = assets
  }
}

private struct Declaration: Encodable {
  private enum CodingKeys: String, CodingKey {
    case type = "Type"
    case identifier = "Identifier"
    case serverToken = "ServerToken"
    case payload = "Payload"
  }

  let type: String
  let identifier: String
  let payload: any Encodable

  func encode(to encoder: any Encoder) throws {
    var container = encoder.container(keyedBy: CodingKeys.self)
    try container.encode(type, forKey: .type)
    try container.encode(identifier, forKey: .identifier)
    // A device fetches a declaration again when this changes.
    try container.encode(
      derivedText(count: 32, from: String(decoding: payload.json, as: UTF8.self)), forKey: .serverToken)
    try container.encode(payload, forKey: .payload)
  }
}

private struct Asset: Encodable {
  private enum CodingKeys: String, CodingKey {
    case contentType, content
  }

  let contentType: String
  let content: any Encodable

  func encode(to encoder: any Encoder) throws {
    var container = encoder.container(keyedBy: CodingKeys.self)
    try container.encode(contentType, forKey: .contentType)
    try container.encode(content, forKey: .content)
  }
}
