import Glibc

/// Spare memory blocks of one thread, in sizes that are powers of two. Buffers borrow a block only while they hold
/// bytes, so an idle connection owns none and a busy one allocates nothing. Like its thread, a pool lasts as long as
/// the process, so buffers point at it without counting references.
@usableFromInline package struct BlockPool {
  private static let smallestExponent = 11
  private static let largestExponent = 19
  #if SANITIZED
    private static let spareBytesForEachSize = 0
    private static let staggerStep = 0
  #else
    private static let spareBytesForEachSize = 2 << 20
    private static let staggerStep = 128
  #endif

  /// Spare blocks of one size, linked through their first bytes.
  private struct Shelf {
    var top: UnsafeMutableRawPointer?
    var bytes = 0
  }

  private let shelves: UnsafeMutableBufferPointer<Shelf>

  /// Blocks that buffers hold now. No block has the first shelf's size, so the count is kept there, and a buffer needs no
  /// second pointer.
  package private(set) var lentCount: Int {
    get { shelves[0].bytes }
    nonmutating set { shelves[0].bytes = newValue }
  }

  package init() {
    shelves = .allocate(capacity: Self.largestExponent + 1)
    shelves.initialize(repeating: Shelf())
  }

  func take(atLeast size: Int) -> UnsafeMutableBufferPointer<UInt8> {
    lentCount += 1
    let exponent = max(Self.smallestExponent, Int.bitWidth - (size - 1).leadingZeroBitCount)
    guard exponent <= Self.largestExponent, let block = shelves[exponent].top else { return Self.allocate(exponent) }
    shelves[exponent].top = block.load(as: UnsafeMutableRawPointer?.self)
    shelves[exponent].bytes -= 1 << exponent
    return UnsafeMutableBufferPointer(start: block.assumingMemoryBound(to: UInt8.self), count: 1 << exponent)
  }

  @usableFromInline func giveBack(_ block: UnsafeMutableBufferPointer<UInt8>) {
    guard let base = UnsafeMutableRawPointer(block.baseAddress) else { return }
    lentCount -= 1
    let exponent = block.count.trailingZeroBitCount
    guard exponent <= Self.largestExponent, shelves[exponent].bytes < Self.spareBytesForEachSize else {
      return Self.free(base, exponent)
    }
    base.storeBytes(of: shelves[exponent].top, as: UnsafeMutableRawPointer?.self)
    shelves[exponent].top = base
    shelves[exponent].bytes += block.count
  }

  /// How far into its memory a block starts. Allocators start large blocks on a page, OpenSSL's too, and AMD's Zen 3
  /// copies 25 times slower to a place that is 1 to 31 bytes further into its page than the source. A record's or a
  /// frame's header makes just that distance.
  private static func stagger(_ exponent: Int) -> Int {
    (exponent - smallestExponent + 1) * staggerStep
  }

  /// A large block comes from the kernel and goes straight back. An allocator would keep each size that a queue outgrew.
  private static func allocate(_ exponent: Int) -> UnsafeMutableBufferPointer<UInt8> {
    let size = stagger(exponent) + (1 << exponent)
    let memory =
      exponent <= largestExponent
      ? malloc(size) : mmap(nil, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
    guard let memory, memory != MAP_FAILED else { fatalError("out of memory") }
    return .init(start: memory.assumingMemoryBound(to: UInt8.self) + stagger(exponent), count: 1 << exponent)
  }

  private static func free(_ block: UnsafeMutableRawPointer, _ exponent: Int) {
    let memory = block - stagger(exponent)
    if exponent <= largestExponent { Glibc.free(memory) } else { munmap(memory, stagger(exponent) + (1 << exponent)) }
  }
}
