import SallyportCrypto
import SallyportWire

extension Configuration.Admin {
  static let keys: [String] = ["listen", "token_file", "tokens", "tls"]

  init(setting: Setting, beside deviceListener: SocketAddress, in context: Context) throws(Fault) {
    let section = try setting.section(keys: Self.keys)
    let listenSetting = try section.required("listen", example: "127.0.0.1:9090")
    listen = try listenSetting.socketAddress()
    guard !listen.collides(with: deviceListener) else {
      throw listenSetting.fault("`listen` takes port \(listen.port) too", fix: "give the admin listener another port")
    }
    let secret = try section["token_file"].map { file throws(Fault) in try Self.token(in: file, context: context) }
    let token = secret.map { Digest(of: $0.utf8Span.span) }
    administrators = try Configuration.Administrator.all(in: section.optional("tokens"), besideFileWith: token)
    credential = try section["tls"].map { files throws(Fault) in try Credential(setting: files, in: context) }
  }

  static func token(in file: Setting, context: Context) throws(Fault) -> String {
    let text = String(decoding: try context.contents(ofFileNamedBy: file), as: UTF8.self)
    let token = String(text.trimmingPrefix("\u{FEFF}").trimmed)
    let fix = "write one line of random ASCII into it, as `openssl rand -hex 32` prints"
    guard !token.isEmpty else { throw file.fault("the file is empty", fix: fix) }
    guard token.utf8.allSatisfy({ (0x20...0x7E).contains($0) }) else {
      throw file.fault("the file holds more than one line, or characters that an HTTP field can't carry", fix: fix)
    }
    return token
  }
}

extension SocketAddress {
  func collides(with other: SocketAddress) -> Bool {
    port == other.port && (address == other.address || [address.scope, other.address.scope].contains(.unspecified))
  }
}
