import SallyportWire

extension Span where Element == UInt8 {
  /// Loads a vector from `offset`. It traps beyond the end, so parsers check the length first.
  func vector<Vector: SIMD<UInt8> & BitwiseCopyable>(at offset: Int) -> Vector {
    bytes.unsafeLoadUnaligned(fromByteOffset: offset, as: Vector.self)
  }

  func integer(at offset: Int) -> Int {
    Int(littleEndian: bytes.unsafeLoadUnaligned(fromByteOffset: offset, as: Int.self))
  }

  func array(_ range: Range<Int>) -> [UInt8] {
    Array(extracting(range))
  }
}

extension UnsafeMutableRawBufferPointer {
  func part(from start: Int, count: Int) -> Self {
    Self(rebasing: self[start..<start + count])
  }

  func fillWithZeros() {
    initializeMemory(as: UInt8.self, repeating: 0)
  }

  func parse<Value>(with parser: (Bytes) -> Value) -> Value {
    parser(Span(_unsafeBytes: UnsafeRawBufferPointer(self)))
  }
}

extension UnsafeRawBufferPointer {
  func part(from start: Int, count: Int) -> Self {
    Self(rebasing: self[start..<start + count])
  }
}

extension String {
  /// The UTF-8 bytes in Unicode's form NFC, so that text which compares equal has equal bytes. FoundationEssentials has
  /// no call for it.
  var normalizedBytes: [UInt8] { _nfcCodeUnits }
}
