/// Where one field's name and value are in the text of its section.
@usableFromInline package struct Field: Sendable {
  @usableFromInline package let kind: FieldName
  /// Half the width of a range, so that a typical section fits the allocator's fastest sizes.
  @usableFromInline let bounds: (nameStart: Int32, nameEnd: Int32, valueStart: Int32, valueEnd: Int32)

  @inlinable init(kind: FieldName, name: Range<Int>, value: Range<Int>) {
    self.kind = kind
    bounds = (Int32(name.lowerBound), Int32(name.upperBound), Int32(value.lowerBound), Int32(value.upperBound))
  }

  @inlinable package var name: Range<Int> { Int(bounds.nameStart)..<Int(bounds.nameEnd) }
  @inlinable package var value: Range<Int> { Int(bounds.valueStart)..<Int(bounds.valueEnd) }
}

/// An array of fields and an array of the bytes that they point into, which share one copy-on-write allocation.
@usableFromInline package struct FieldTable: RandomAccessCollection, @unchecked Sendable {
  /// Holds `fieldCapacity` fields, then `textCapacity` bytes.
  @usableFromInline final class Memory: ManagedBuffer<Void, Field> {}

  @usableFromInline var memory: Memory?
  @usableFromInline var fieldCount: Int = 0
  @usableFromInline var fieldCapacity: Int = 0
  @usableFromInline var textCount: Int = 0
  @usableFromInline var textCapacity: Int = 0

  @inlinable init() {}

  @inlinable package var startIndex: Int { 0 }
  @inlinable package var endIndex: Int { fieldCount }

  @inlinable package subscript(index: Int) -> Field {
    get {
      precondition(indices.contains(index))
      return fieldStart[index]
    }
    set {
      precondition(indices.contains(index))
      reserve()
      fieldStart[index] = newValue
    }
  }

  @inlinable package var text: Bytes {
    @_lifetime(borrow self) borrowing get {
      let filled = UnsafeBufferPointer(start: memory == nil ? nil : textStart, count: textCount)
      return _overrideLifetime(Span(_unsafeElements: filled), borrowing: self)
    }
  }

  @inlinable mutating func append(_ field: Field) {
    reserve(fields: 1)
    (fieldStart + fieldCount).initialize(to: field)
    fieldCount &+= 1
  }

  /// Says where the bytes went.
  @inlinable mutating func append(text bytes: Bytes) -> Range<Int> {
    reserve(bytes: bytes.count)
    bytes.withUnsafeBufferPointer { source in
      if let start = source.baseAddress { (textStart + textCount).initialize(from: start, count: source.count) }
    }
    defer { textCount += bytes.count }
    return textCount..<textCount + bytes.count
  }

  mutating func overwriteText(in range: Range<Int>, with byte: UInt8) {
    precondition(range.lowerBound >= 0 && range.upperBound <= textCount)
    reserve()
    (textStart + range.lowerBound).update(repeating: byte, count: range.count)
  }

  @inlinable mutating func removeAll(where isUnwanted: (Field) -> Bool) {
    reserve()
    var keptCount = 0
    for index in indices where !isUnwanted(fieldStart[index]) {
      fieldStart[keptCount] = fieldStart[index]
      keptCount &+= 1
    }
    fieldCount = keptCount
  }

  /// Makes the memory this table's own, with room for that much more.
  @inlinable @inline(__always) mutating func reserve(fields: Int = 0, bytes: Int = 0) {
    if fields > fieldCapacity &- fieldCount || bytes > textCapacity &- textCount || !isKnownUniquelyReferenced(&memory)
    {
      reallocate(fields: fields, bytes: bytes)
    }
  }

  @usableFromInline mutating func reallocate(fields: Int, bytes: Int) {
    var grown = FieldTable()
    (grown.fieldCount, grown.textCount) = (fieldCount, textCount)
    grown.fieldCapacity = fieldCount + Swift.max(fields, fieldCount / 2, 4)
    grown.textCapacity = textCount + Swift.max(bytes, textCount / 2, 64)
    let slots = grown.fieldCapacity + grown.textCapacity / MemoryLayout<Field>.stride + 1
    grown.memory = unsafeDowncast(Memory.create(minimumCapacity: slots) { _ in }, to: Memory.self)
    if memory != nil {
      grown.fieldStart.initialize(from: fieldStart, count: fieldCount)
      grown.textStart.initialize(from: textStart, count: textCount)
    }
    swap(&self, &grown)
  }

  /// Only for a table that has memory: one that holds something, or has just reserved.
  @inlinable var fieldStart: UnsafeMutablePointer<Field> {
    memory.unsafelyUnwrapped.withUnsafeMutablePointerToElements { $0 }
  }

  @inlinable var textStart: UnsafeMutablePointer<UInt8> {
    UnsafeMutableRawPointer(fieldStart + fieldCapacity).assumingMemoryBound(to: UInt8.self)
  }
}
