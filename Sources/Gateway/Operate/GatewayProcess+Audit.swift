import Glibc
import SallyportRegistry

/// Administrative actions that change nothing in the registry, and so are audited on their own.
extension GatewayProcess {
  func registryWriter() throws(LocalRequestError) -> RegistryWriter {
    try shared.requiredRegistryWriter()
  }

  func reload(by actor: String, completion: @escaping Reloader.Completion) {
    passReloadOn()
    reloader.reload { result in
      let detail = if case .failure(let error) = result { "failed: \(error)" } else { nil as String? }
      self.audit("reload", by: actor, detail: detail) { completion(result) }
    }
  }

  /// It is entered first, since this process may be gone soon after.
  func upgrade(by actor: String, completion: @escaping UpgradeCompletion) {
    audit("upgrade", by: actor) { self.upgrade(completion: completion) }
  }

  /// Without a registry that can take it, the entry goes to standard error, and the action goes ahead.
  func audit(
    _ action: String, by actor: String, subject: String? = nil, detail: String? = nil,
    then proceed: @escaping () -> Void
  ) {
    func say() {
      shared.diagnostics.log(
        "audit: " + [action, subject, "by \(actor)", detail].compactMap(\.self).joined(separator: " "))
    }
    guard let registryWriter = shared.registryWriter else {
      say()
      return proceed()
    }
    registryWriter.write(for: loop) {
      try $0.audit(action, by: actor, subject: subject, detail: detail)
    } completion: { result in
      if case .failure = result { say() }
      proceed()
    }
  }
}
