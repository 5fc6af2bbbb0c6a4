import SallyportPolicy

extension StorePasswordPolicy {
  /// Reads `registry.store_password`. Returns nil if it asks for nothing.
  init?(setting: Setting, hasIdleLock: Bool) throws(Diagnostic) {
    let section = try setting.section(keys: [
      "required", "min_length", "history", "max_age", "max_attempts", "after_max_attempts", "recovery", "background",
      "lock_removes_key",
    ])
    /// Zero is how other systems turn such a rule off.
    func count(_ key: String, upTo limit: Int) throws(Diagnostic) -> Int? {
      try section[key]?.integer(in: 0...limit).nonZero
    }
    self.init()
    isRequired = try section["required"]?.flag()
    minLength = try count("min_length", upTo: 128)
    history = try count("history", upTo: Self.historyLimit)
    maxAge = try section["max_age"]?.seconds(atLeast: 0).nonZero
    maxAttempts = try count("max_attempts", upTo: 1000)
    wipesAfterMaxAttempts = try section["after_max_attempts"]?.keyword(among: ["lock", "wipe"]) == "wipe"
    allowsRecovery = try section["recovery"]?.flag() ?? false
    allowsBackground = try section["background"]?.flag() ?? false
    lockRemovesKey = try section["lock_removes_key"]?.flag() ?? false

    if let action = section["after_max_attempts"], section["max_attempts"] == nil {
      throw action.diagnostic("there is no max_attempts for it", fix: "add one, as in `max_attempts: 10`")
    }
    if let required = section["required"], isPasswordless, hasIdleLock {
      throw required.diagnostic(
        "registry.idle_lock needs a password to ask for", fix: "remove idle_lock, or require a password")
    }
    if maxAttempts == nil { wipesAfterMaxAttempts = false }
    if self == StorePasswordPolicy() { return nil }
  }
}

extension Int {
  fileprivate var nonZero: Int? { self == 0 ? nil : self }
}
