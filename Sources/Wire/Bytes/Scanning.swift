extension Span where Element == UInt8 {
  @usableFromInline package typealias Block = SIMD16<UInt8>

  /// The first byte from `start` on that `marks` picks, or the end. It looks at sixteen in one step.
  @inlinable @inline(__always) package func scan(from start: Int = 0, for marks: (Block) -> SIMDMask<SIMD16<Int8>>)
    -> Int
  {
    @inline(__always) func firstMark(at index: Int) -> Int {
      let halves = unsafeBitCast(
        marks(bytes.unsafeLoadUnaligned(fromByteOffset: index, as: Block.self)), to: (UInt64, UInt64).self)
      return halves.0 != 0
        ? halves.0.littleEndian.trailingZeroBitCount &>> 3 : 8 &+ halves.1.littleEndian.trailingZeroBitCount &>> 3
    }

    var index = start
    while index <= count &- Block.scalarCount {
      let distance = firstMark(at: index)
      index &+= distance
      if distance < Block.scalarCount { return index }
    }
    while index < count, !marks(Block(repeating: self[index]))[0] { index &+= 1 }
    return index
  }

  /// Whether it has neither a space nor a control character.
  @inlinable package var isVisible: Bool {
    scan { ($0 .<= Block(repeating: .space)) .| ($0 .== Block(repeating: 0x7F)) } == count
  }
}
