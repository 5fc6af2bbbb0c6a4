import SallyportPolicy
import SallyportTransport
import SallyportWire

/// What each user has in use, over all workers. It goes by the user, so that more devices or tokens bring no more.
final class UserQuotas: Sendable {
  private struct Account {
    var tunnels = 0
    var requests = RateMeter()
    var bytes = RateMeter()
  }

  private struct Ledger {
    var accounts: [String: Account] = [:]
    var sizeAtNextSweep = 1024
  }

  private let ledger = Locked(Ledger())

  func admitRequest(of identity: Identity, perSecond rate: Int, at now: Instant) -> Bool {
    withAccount(of: identity) { $0.requests.admit(perSecond: rate, at: now) }
  }

  /// Says how long the identity must wait before more bytes may move.
  func charge(bytes: Int, to identity: Identity, perSecond rate: Int) -> Interval? {
    withAccount(of: identity) { $0.bytes.charge(bytes, perSecond: rate, at: .now) }
  }

  func openTunnel(for identity: Identity, upTo limit: Int) -> Bool {
    withAccount(of: identity) { account in
      guard account.tunnels < limit else { return false }
      account.tunnels += 1
      return true
    }
  }

  func closeTunnel(of identity: Identity) {
    withAccount(of: identity) { $0.tunnels -= 1 }
  }

  private func withAccount<Result>(of identity: Identity, _ body: (inout Account) -> Result) -> Result {
    ledger.withLock { ledger in
      if ledger.accounts.count >= ledger.sizeAtNextSweep {
        let now = Instant.now
        ledger.accounts = ledger.accounts.filter {
          $1.tunnels > 0 || !$1.requests.isSettled(at: now) || !$1.bytes.isSettled(at: now)
        }
        ledger.sizeAtNextSweep = 1024 + 2 * ledger.accounts.count
      }
      return body(&ledger.accounts[identity.user, default: Account()])
    }
  }
}
