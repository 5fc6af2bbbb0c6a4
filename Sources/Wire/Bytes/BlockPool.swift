import Glibc

/// Spare memory blocks of one thread, in sizes that are powers of two. Buffers borrow a block only while they hold
/// bytes, so an idle connection owns none and a busy one allocates nothing. Like its thread, a pool lasts as long as
/// the process, so buffers point at it without counting references.
@usableFromInline package struct BlockPool {
  private static let smallestExponent: Int = 11
  private static let largestExponent: Int = 19
  #if SANITIZED
    private static let spareBytesForEachSize: Int = 0
  #else
    private static let spareBytesForEachSize: Int = 2 << 20
  #endif

  /// Spare blocks of one size, linked through their first bytes.
  private struct Shelf {
    var top: UnsafeMutableRawPointer?
    var bytes: Int = 0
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
    guard exponent <= Self.largestExponent else { return Self.map(1 << exponent) }
    guard let block = shelves[exponent].top else { return .allocate(capacity: 1 << exponent) }
    shelves[exponent].top = block.load(as: UnsafeMutableRawPointer?.self)
    shelves[exponent].bytes -= 1 << exponent
    return UnsafeMutableBufferPointer(start: block.assumingMemoryBound(to: UInt8.self), count: 1 << exponent)
  }

  @usableFromInline func giveBack(_ block: UnsafeMutableBufferPointer<UInt8>) {
    guard let base = UnsafeMutableRawPointer(block.baseAddress) else { return }
    lentCount -= 1
    let exponent = block.count.trailingZeroBitCount
    guard exponent <= Self.largestExponent else {
      _ = munmap(base, block.count)
      return
    }
    guard shelves[exponent].bytes < Self.spareBytesForEachSize else { return block.deallocate() }
    base.storeBytes(of: shelves[exponent].top, as: UnsafeMutableRawPointer?.self)
    shelves[exponent].top = base
    shelves[exponent].bytes += block.count
  }

  /// A large block comes from the kernel and goes straight back. An allocator would keep each size that a queue outgrew.
  private static func map(_ size: Int) -> UnsafeMutableBufferPointer<UInt8> {
    guard let block = mmap(nil, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), block != MAP_FAILED
    else { fatalError("out of memory") }
    return UnsafeMutableBufferPointer(start: block.assumingMemoryBound(to: UInt8.self), count: size)
  }
}
