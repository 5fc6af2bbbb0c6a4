import Glibc
import Synchronization

/// A per-thread pool of memory blocks, in sizes that are powers of two. Buffers borrow a block only while they hold
/// bytes, so an idle connection owns none and a busy one allocates nothing. Like its thread, a pool lasts as long as
/// the process, so buffers point at it without counting references.
@usableFromInline package struct BlockPool {
  private static let minExponent = 11
  private static let maxPooledExponent = 19
  #if SANITIZED
    private static let isSanitized = true
  #else
    private static let isSanitized = false
  #endif
  // A sanitizer must see each block being freed, and where it begins.
  private static var maxFreeBytesPerSize: Int { isSanitized ? 0 : 2 << 20 }
  private static var startOffsetStep: Int { isSanitized ? 0 : 128 }

  /// The free blocks of one size, linked through their first bytes.
  private struct FreeList {
    var head: UnsafeMutableRawPointer?
    var bytes = 0
  }

  private let freeLists: UnsafeMutableBufferPointer<FreeList>

  /// The number of blocks that buffers hold now. No block has the first free list's size, so the count is kept there,
  /// and a buffer needs no second pointer.
  package private(set) var inUseCount: Int {
    get { freeLists[0].bytes }
    nonmutating set { freeLists[0].bytes = newValue }
  }

  /// The bytes that buffers hold now, and that a `MemoryCharge` stands for. Any thread may read this.
  package var inUseBytes: Int { byteCounter.pointee.load(ordering: .relaxed) }

  /// The counter behind `inUseBytes`, which has the place of the second free list for the same reason.
  private var byteCounter: UnsafeMutablePointer<Atomic<Int>> {
    UnsafeMutableRawPointer(freeLists.baseAddress.unsafelyUnwrapped + 1).assumingMemoryBound(to: Atomic<Int>.self)
  }

  package init() {
    freeLists = .allocate(capacity: Self.maxPooledExponent + 1)
    freeLists.initialize(repeating: FreeList())
    UnsafeMutableRawPointer(byteCounter).initializeMemory(as: Atomic<Int>.self, to: Atomic(0))
  }

  /// Changes `inUseBytes`. Only the pool's own thread does, so this needs no atomic addition.
  @inline(__always) func account(for bytes: Int) {
    byteCounter.pointee.store(inUseBytes &+ bytes, ordering: .relaxed)
  }

  func acquire(atLeast size: Int) -> UnsafeMutableBufferPointer<UInt8> {
    inUseCount += 1
    let exponent = max(Self.minExponent, Int.bitWidth - (size - 1).leadingZeroBitCount)
    account(for: 1 << exponent)
    guard exponent <= Self.maxPooledExponent, let block = freeLists[exponent].head else {
      return Self.allocate(exponent)
    }
    freeLists[exponent].head = block.load(as: UnsafeMutableRawPointer?.self)
    freeLists[exponent].bytes -= 1 << exponent
    return UnsafeMutableBufferPointer(start: block.assumingMemoryBound(to: UInt8.self), count: 1 << exponent)
  }

  @usableFromInline func release(_ block: UnsafeMutableBufferPointer<UInt8>) {
    guard let base = UnsafeMutableRawPointer(block.baseAddress) else { return }
    inUseCount -= 1
    account(for: -block.count)
    let exponent = block.count.trailingZeroBitCount
    guard exponent <= Self.maxPooledExponent, freeLists[exponent].bytes < Self.maxFreeBytesPerSize else {
      return Self.free(base, exponent)
    }
    base.storeBytes(of: freeLists[exponent].head, as: UnsafeMutableRawPointer?.self)
    freeLists[exponent].head = base
    freeLists[exponent].bytes += block.count
  }

  /// Frees the blocks that are kept for reuse.
  package func releaseFreeBlocks() {
    for exponent in Self.minExponent...Self.maxPooledExponent {
      while let block = freeLists[exponent].head {
        freeLists[exponent].head = block.load(as: UnsafeMutableRawPointer?.self)
        Self.free(block, exponent)
      }
      freeLists[exponent].bytes = 0
    }
  }

  /// The offset of a block from the start of its allocation. Allocators start large blocks on a page, OpenSSL's too,
  /// and AMD's Zen 3 copies 25 times slower to a place that is 1 to 31 bytes further into its page than the source. A
  /// record's or a frame's header makes just that distance.
  private static func startOffset(_ exponent: Int) -> Int {
    (exponent - minExponent + 1) * startOffsetStep
  }

  /// Allocates a block. One that is too large to pool is mapped from the kernel and unmapped on release. An allocator
  /// would keep each size that a queue outgrew.
  private static func allocate(_ exponent: Int) -> UnsafeMutableBufferPointer<UInt8> {
    let size = startOffset(exponent) + (1 << exponent)
    let memory =
      exponent <= maxPooledExponent
      ? malloc(size) : mmap(nil, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
    guard let memory, memory != MAP_FAILED else { fatalError("out of memory") }
    return .init(start: memory.assumingMemoryBound(to: UInt8.self) + startOffset(exponent), count: 1 << exponent)
  }

  private static func free(_ block: UnsafeMutableRawPointer, _ exponent: Int) {
    let memory = block - startOffset(exponent)
    if exponent <= maxPooledExponent {
      Glibc.free(memory)
    } else {
      munmap(memory, startOffset(exponent) + (1 << exponent))
    }
  }
}
