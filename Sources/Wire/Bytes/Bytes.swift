public import Glibc

/// A borrowed view of bytes. Every access is bounds-checked, and the compiler keeps them from outliving their owner.
@usableFromInline package typealias Bytes = Span<UInt8>

extension Span where Element == UInt8 {
  @inlinable @inline(__always) package func firstIndex(of byte: UInt8, from start: Int = 0) -> Int? {
    extracting(droppingFirst: start).withUnsafeBytes { rest in
      guard let base = rest.baseAddress, let found = memchr(base, Int32(byte), rest.count) else { return nil }
      return start + (UnsafeRawPointer(found) - base)
    }
  }

  @inlinable package func allSatisfy(_ isAcceptable: (UInt8) -> Bool) -> Bool {
    for index in indices where !isAcceptable(self[index]) { return false }
    return true
  }

  @inlinable @inline(__always) package func starts(with text: StaticString) -> Bool {
    guard count >= text.utf8CodeUnitCount else { return false }
    return withUnsafeBytes {
      memcmp($0.baseAddress ?? UnsafeRawPointer(text.utf8Start), text.utf8Start, text.utf8CodeUnitCount) == 0
    }
  }

  @inlinable @inline(__always) package func equals(_ text: StaticString) -> Bool {
    count == text.utf8CodeUnitCount && starts(with: text)
  }

  @inlinable @inline(__always) package func starts(ignoringCaseWith lowercase: StaticString) -> Bool {
    let text = UnsafeRawPointer(lowercase.utf8Start)
    let length = lowercase.utf8CodeUnitCount
    guard count >= length else { return false }
    guard length >= 8 else { return (0..<length).allSatisfy { self[$0].lowercased == lowercase.utf8Start[$0] } }
    // Eight bytes at a time; the last eight may overlap those before.
    var offset = 0
    while bytes.unsafeLoadUnaligned(fromByteOffset: offset, as: UInt64.self).lowercasedBytes
      == text.loadUnaligned(fromByteOffset: offset, as: UInt64.self)
    {
      if offset == length - 8 { return true }
      offset = Swift.min(offset + 8, length - 8)
    }
    return false
  }

  @inlinable package func equals(ignoringCase lowercase: StaticString) -> Bool {
    count == lowercase.utf8CodeUnitCount && starts(ignoringCaseWith: lowercase)
  }

  @inlinable package func equals(_ other: Bytes) -> Bool {
    withUnsafeBytes { mine in
      other.withUnsafeBytes { theirs in
        guard let left = mine.baseAddress, let right = theirs.baseAddress else { return mine.count == theirs.count }
        return mine.count == theirs.count && memcmp(left, right, mine.count) == 0
      }
    }
  }

  package func equals(ignoringCase other: Bytes) -> Bool {
    count == other.count && indices.allSatisfy { self[$0].lowercased == other[$0].lowercased }
  }

  /// Returns `range` without the spaces and tabs at its ends.
  @inlinable @inline(__always) package func trimming(_ range: Range<Int>) -> Range<Int> {
    var start = range.lowerBound
    var end = range.upperBound
    while start < end, self[start].isBlank { start += 1 }
    while start < end, self[end - 1].isBlank { end -= 1 }
    return start..<end
  }

  /// The value of plain decimal digits; nil for anything else, or for more than an `Int` holds.
  package var decimalValue: Int? {
    guard !isEmpty else { return nil }
    var value = 0
    for index in indices {
      guard self[index].isDigit, value < Int.max / 10 else { return nil }
      value = value * 10 + Int(self[index] - UInt8(ascii: "0"))
    }
    return value
  }
}

extension StaticString {
  @inlinable package var bytes: Bytes {
    @_lifetime(immortal) get {
      _overrideLifetime(Span(_unsafeStart: utf8Start, count: utf8CodeUnitCount), copying: ())
    }
  }
}

extension String {
  /// Bytes that are not UTF-8 become U+FFFD.
  @inlinable package init(_ bytes: Bytes) {
    self = bytes.withUnsafeBufferPointer { String(decoding: $0, as: UTF8.self) }
  }
}

extension Array where Element == UInt8 {
  @inlinable package init(_ bytes: Bytes) {
    self = bytes.withUnsafeBufferPointer { Array($0) }
  }

  @inlinable package mutating func append(_ bytes: Bytes) {
    bytes.withUnsafeBufferPointer { append(contentsOf: $0) }
  }
}
