extension Span where Element == UInt8 {
  @usableFromInline package typealias Vector = SIMD16<UInt8>

  /// Returns the index of the first byte from `start` on that `marks` selects, or `count` if there is none. It tests
  /// sixteen bytes in one step.
  @inlinable @inline(__always) package func scan(from start: Int = 0, for marks: (Vector) -> SIMDMask<SIMD16<Int8>>)
    -> Int
  {
    @inline(__always) func firstMark(at index: Int) -> Int {
      let halves = unsafeBitCast(
        marks(bytes.unsafeLoadUnaligned(fromByteOffset: index, as: Vector.self)), to: (UInt64, UInt64).self)
      // Each byte of the mask is all ones or all zeros, so eight trailing zero bits are one unmarked byte.
      if halves.0 != 0 { return halves.0.littleEndian.trailingZeroBitCount &>> 3 }
      return 8 &+ halves.1.littleEndian.trailingZeroBitCount &>> 3
    }

    var index = start
    while index <= count &- Vector.scalarCount {
      let distance = firstMark(at: index)
      index &+= distance
      if distance < Vector.scalarCount { return index }
    }
    while index < count, !marks(Vector(repeating: self[index]))[0] { index &+= 1 }
    return index
  }

  /// Whether it has neither a space nor a control character.
  @inlinable package var isVisible: Bool {
    scan { ($0 .<= Vector(repeating: .space)) .| ($0 .== Vector(repeating: 0x7F)) } == count
  }
}
