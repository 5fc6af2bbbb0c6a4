import SallyportCrypto
import SallyportWire

// Authentication delegation. A delegate's store derives a key for each app that it unlocks, and saves nothing. That app's
// store wraps its master key under the key, beside the record of its own password.

/// A way to open a store with a key from the store of another app.
package struct Delegation: Codable, Equatable, Sendable {
  /// The id of the app that derives the key.
  package let delegate: String
  /// The random text from which it derives the key.
  package let salt: String
  /// The id of this store's own app, for which the key is derived.
  package let app: String
  let record: KeyRecord
}

extension SecureStore {
  /// Returns the key that this store, as a delegate, gives out for a subject. It never changes.
  package func delegatedKey(for subject: [String]) throws(SecureStoreError) -> String {
    let digests = subject.flatMap { Digest(of: Array($0.utf8).span).bytes }
    return try unlockedStore().keyring.delegatedKey(for: digests)
  }

  /// The delegations that can open this store, in the order of their rank. They are known without the password.
  package var delegations: [Delegation] { (try? keyFile.state())?.delegations ?? [] }

  /// Lets `key` open this store, in place of an earlier key of the same delegate. The store is unlocked.
  package func setDelegation(to delegate: String, salt: String, app: String, key: String) throws(SecureStoreError) {
    let isCurrent = delegations.contains {
      $0.delegate == delegate && $0.salt == salt && $0.app == app && (try? $0.record.masterKey(password: key)) != nil
    }
    guard !isCurrent else { return }
    let record = try KeyRecord(wrapping: unlockedStore().keyring.currentMasterKey(), password: key, cost: .minimal)
    let added = Delegation(delegate: delegate, salt: salt, app: app, record: record)
    try keyFile.update { state throws(SecureStoreError) in
      guard !state.needsUnlockKey else { throw .needsUnlockKey }
      state.delegations = (state.delegations ?? []).filter { $0.delegate != delegate } + [added]
    }
  }

  /// Removes the delegations to all other apps, and puts the rest in this order. It needs no password.
  package func keepDelegations(to delegates: [String]) throws(SecureStoreError) {
    func kept(of all: [Delegation]) -> [Delegation] {
      delegates.compactMap { delegate in all.first { $0.delegate == delegate } }
    }
    let present = delegations
    guard kept(of: present) != present else { return }
    try keyFile.update { state in
      let remaining = kept(of: state.delegations ?? [])
      state.delegations = remaining.isEmpty ? nil : remaining
    }
  }

  /// Does what `unlock` does, with a delegate's key. A key that doesn't fit is no guess, and is not counted.
  package func unlock(delegatedKey key: String, from delegate: String) throws(SecureStoreError) {
    let state = try keyFile.state()
    guard !state.needsUnlockKey else { throw .needsUnlockKey }
    guard let delegation = state.delegations?.first(where: { $0.delegate == delegate }) else { throw .wrongPassword }
    try unlock(with: delegation.record.masterKey(password: key), by: .delegate)
  }
}
