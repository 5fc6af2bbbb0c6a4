/// Counts memory that is not in a pool's blocks, such as a request's head, among the pool's bytes in use.
package struct MemoryCharge: ~Copyable {
  private let pool: BlockPool
  package private(set) var bytes = 0

  package init(pool: BlockPool) {
    self.pool = pool
  }

  deinit {
    pool.account(for: -bytes)
  }

  package mutating func set(to bytes: Int) {
    pool.account(for: bytes - self.bytes)
    self.bytes = bytes
  }
}
