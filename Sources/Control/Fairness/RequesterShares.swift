import SallyportTransport

/// The accounts of a resource that requesters share, such as places in a queue or bytes of memory.
///
/// Each kind of requester has the capacity to itself. Within a kind, a requester may hold as much as is still free. So
/// one alone gets half, and those who hold most are refused first.
final class RequesterShares: Sendable {
  /// An amount that a requester holds, until this object is released. One thread at a time uses it.
  final class Lease: @unchecked Sendable {
    private let share: RequesterShares
    private let requester: Requester
    private var amount: Int

    fileprivate init(of amount: Int, in share: RequesterShares, for requester: Requester) {
      self.amount = amount
      self.share = share
      self.requester = requester
    }

    deinit {
      share.accounts.withLock { $0.add(-amount, for: requester) }
    }

    /// Adds to the amount. Returns false if the requester's share has no room for that.
    func grow(by more: Int) -> Bool {
      guard share.take(more, for: requester) else { return false }
      amount += more
      return true
    }
  }

  private struct Accounts {
    var byRequester: [Requester: Int] = [:]
    var byKind: [Requester.Kind: Int] = [:]
    var refusals = 0

    mutating func add(_ amount: Int, for requester: Requester) {
      let held = byRequester[requester, default: 0] + amount
      byRequester[requester] = held == 0 ? nil : held
      byKind[requester.kind, default: 0] += amount
    }
  }

  private let capacity: Int
  private let limitForEach: Int
  private let accounts = Locked(Accounts())

  init(capacity: Int, limitForEach: Int = .max) {
    self.capacity = capacity
    self.limitForEach = limitForEach
  }

  /// The amount that all requesters hold together, and how often one has been refused.
  var statistics: (used: Int, refusals: Int) {
    accounts.withLock { ($0.byKind.values.reduce(0, +), $0.refusals) }
  }

  /// Returns a lease, or nil if the requester's share has no room for it.
  func lease(_ amount: Int, for requester: Requester) -> Lease? {
    take(amount, for: requester) ? Lease(of: amount, in: self, for: requester) : nil
  }

  /// Whether the requester may take an amount that is not yet known, with `charge`. One who holds nothing always may,
  /// since such amounts can overdraw the capacity.
  func hasRoom(for requester: Requester) -> Bool {
    accounts.withLock { accounts in
      accounts.byRequester[requester] == nil || admit(1, for: requester, in: &accounts)
    }
  }

  /// Returns a lease for an amount that is already in use.
  func charge(_ amount: Int, to requester: Requester) -> Lease {
    accounts.withLock { $0.add(amount, for: requester) }
    return Lease(of: amount, in: self, for: requester)
  }

  private func take(_ amount: Int, for requester: Requester) -> Bool {
    accounts.withLock { accounts in
      guard admit(amount, for: requester, in: &accounts) else { return false }
      accounts.add(amount, for: requester)
      return true
    }
  }

  private func admit(_ amount: Int, for requester: Requester, in accounts: inout Accounts) -> Bool {
    let free = capacity - accounts.byKind[requester.kind, default: 0]
    let fits = accounts.byRequester[requester, default: 0] + amount <= min(free, limitForEach)
    if !fits { accounts.refusals += 1 }
    return fits
  }
}
