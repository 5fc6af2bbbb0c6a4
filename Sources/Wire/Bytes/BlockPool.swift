/// Spare memory blocks of one thread, in sizes that are powers of two. Buffers borrow a block only while they hold
/// bytes, so an idle connection owns none and a busy one allocates nothing. Like its thread, a pool lasts as long as
/// the process, so buffers point at it without counting references.
@usableFromInline package struct BlockPool {
  private static let smallestExponent: Int = 11
  private static let largestExponent: Int = 19
  private static let spareBytesForEachSize: Int = 2 << 20

  /// Spare blocks of one size, linked through their first bytes.
  private struct Shelf {
    var top: UnsafeMutableRawPointer?
    var bytes: Int = 0
  }

  private let shelves: UnsafeMutableBufferPointer<Shelf>

  package init() {
    shelves = .allocate(capacity: Self.largestExponent + 1)
    shelves.initialize(repeating: Shelf())
  }

  func take(atLeast size: Int) -> UnsafeMutableBufferPointer<UInt8> {
    let exponent = max(Self.smallestExponent, Int.bitWidth - (size - 1).leadingZeroBitCount)
    guard exponent <= Self.largestExponent, let block = shelves[exponent].top else {
      return .allocate(capacity: 1 << exponent)
    }
    shelves[exponent].top = block.load(as: UnsafeMutableRawPointer?.self)
    shelves[exponent].bytes -= 1 << exponent
    return UnsafeMutableBufferPointer(start: block.assumingMemoryBound(to: UInt8.self), count: 1 << exponent)
  }

  @usableFromInline func giveBack(_ block: UnsafeMutableBufferPointer<UInt8>) {
    guard let base = UnsafeMutableRawPointer(block.baseAddress) else { return }
    let exponent = block.count.trailingZeroBitCount
    guard exponent <= Self.largestExponent, shelves[exponent].bytes < Self.spareBytesForEachSize else {
      return block.deallocate()
    }
    base.storeBytes(of: shelves[exponent].top, as: UnsafeMutableRawPointer?.self)
    shelves[exponent].top = base
    shelves[exponent].bytes += block.count
  }
}
