package import SallyportCrypto

extension Configuration {
  /// The `portal` section.
  package struct Portal: Sendable {
    /// The `mailto:`, `https:` or `tel:` URL of whoever people should ask for help.
    package let support: String?
    /// Whether `/proxy.pac` is served, which shows the listed names to anybody.
    package let servesPAC: Bool
    /// The CAs that profiles and browsers' policies install beside the gateway's own, such as the intranet's.
    package let extraAuthorities: [Certificate]
  }
}

extension Configuration.Portal {
  init(setting: Setting, in context: LoadContext) throws(Diagnostic) {
    let section = try setting.section(keys: ["support", "pac", "extra_ca"])
    support = try section["support"]?.supportURL()
    servesPAC = try section["pac"]?.flag() ?? false
    extraAuthorities = try section.optional("extra_ca").items.contents(readBy: context.certificates)
  }
}

extension Setting {
  /// Returns a URL that becomes a link on a page, where another scheme could run a script.
  fileprivate func supportURL() throws(Diagnostic) -> String {
    let url = try text()
    let scheme = ["mailto:", "https://", "tel:"].first { url.lowercased().hasPrefix($0) }
    guard let scheme, url.count > scheme.count else {
      throw invalid("a mailto:, https:// or tel: URL", fix: "write it like \"mailto:help@corp.example\"")
    }
    guard
      !url.unicodeScalars.contains(where: { $0.properties.isWhitespace || $0.properties.generalCategory == .control })
    else { throw invalid("a URL", fix: "leave the spaces out, or write each as %20") }
    return url
  }
}
