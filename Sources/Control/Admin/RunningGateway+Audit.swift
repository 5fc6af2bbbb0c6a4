import SallyportProxy
import SallyportRegistry

/// The administrative actions that change nothing in the registry, and so are audited on their own.
extension RunningGateway {
  func registryWriter() throws(LocalRequestError) -> RegistryWriter {
    try control.requiredRegistryWriter()
  }

  package func reload(by actor: String, completion: @escaping (Result<ReloadReport, GatewayError>) -> Void) {
    reload { result in
      let detail: String? = if case .failure(let error) = result { "failed: \(error)" } else { nil }
      self.audit("reload", by: actor, detail: detail) { completion(result) }
    }
  }

  /// Upgrades the process. The audit entry is written first, since this process may be gone soon after.
  package func upgrade(by actor: String, completion: @escaping (Result<Int32, GatewayError>) -> Void) {
    audit("upgrade", by: actor) { self.upgrade(completion: completion) }
  }

  /// Writes an audit entry, and then proceeds. If no registry can take the entry, it goes to standard error.
  func audit(
    _ action: String, by actor: String, subject: String? = nil, detail: String? = nil,
    then proceed: @escaping () -> Void
  ) {
    func logEntry() {
      shared.diagnostics.log(
        "audit: " + [action, subject, "by \(actor)", detail].compactMap(\.self).joined(separator: " "))
    }
    guard let registryWriter = control.registryWriter else {
      logEntry()
      return proceed()
    }
    registryWriter.write(for: loop, from: .administrator(actor)) {
      try $0.audit(action, by: actor, subject: subject, detail: detail)
    } completion: { result in
      if case .failure = result { logEntry() }
      proceed()
    }
  }
}
