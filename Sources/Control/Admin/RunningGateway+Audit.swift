import SallyportProxy
import SallyportRegistry
import SallyportWire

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

  /// Tells the audit log how far the registry has got, before the process ends. It proceeds within a second.
  package func logFinalCheckpoint(then proceed: @escaping () -> Void) {
    guard auditLog.isOn, let registryWriter = control.registryWriter else { return proceed() }
    let wait = BoundedWait(for: .seconds(1), on: loop, then: proceed)
    registryWriter.logFinalCheckpoint(for: loop, completion: wait.finish)
  }

  /// Writes an audit entry, and then proceeds. If no registry can take the entry, it goes to standard error and
  /// to `log.audit` alone.
  func audit(
    _ action: String, by actor: String, subject: String? = nil, detail: String? = nil,
    then proceed: @escaping () -> Void
  ) {
    func logEntry() {
      auditLog.write([AuditLine(action, by: actor, subject: subject, detail: detail)])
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
