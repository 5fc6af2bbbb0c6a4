import SallyportProxy
import SallyportRegistry

/// Administrative actions that change nothing in the registry, and so are audited on their own.
extension RunningGateway {
  func registryWriter() throws(LocalRequestError) -> RegistryWriter {
    try control.requiredRegistryWriter()
  }

  package func reload(by actor: String, completion: @escaping (Result<ReloadReport, GatewayError>) -> Void) {
    reload { result in
      let detail = if case .failure(let error) = result { "failed: \(error)" } else { nil as String? }
      self.audit("reload", by: actor, detail: detail) { completion(result) }
    }
  }

  /// It is entered first, since this process may be gone soon after.
  package func upgrade(by actor: String, completion: @escaping (Result<Int32, GatewayError>) -> Void) {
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
    guard let registryWriter = control.registryWriter else {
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
