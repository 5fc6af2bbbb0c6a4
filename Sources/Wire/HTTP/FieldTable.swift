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
  @usableFromInline struct Header {
    @usableFromInline var fieldCount = 0
    @usableFromInline var fieldCapacity = 0
    @usableFromInline var textCount = 0
    @usableFromInline var textCapacity = 0
    /// A bit for each kind that is present, so that asking for an absent one needs no scan.
    @usableFromInline var kinds: UInt32 = 0

    @inlinable init() {}
  }

  /// Holds `fieldCapacity` fields, then `textCapacity` bytes.
  @usableFromInline final class Memory: ManagedBuffer<Header, Field> {}

  @usableFromInline var memory: Memory?

  @inlinable init() {}

  @inlinable package var startIndex: Int { 0 }
  @inlinable package var endIndex: Int { memory == nil ? 0 : header.pointee.fieldCount }

  @inlinable package subscript(index: Int) -> Field {
    get {
      precondition(index >= 0 && index < endIndex)
      return fieldStart[index]
    }
    set {
      precondition(self[index].kind == newValue.kind)
      reserve()
      fieldStart[index] = newValue
    }
  }

  @inlinable package var text: Bytes {
    @_lifetime(borrow self) borrowing get {
      guard memory != nil else { return Bytes() }
      return _overrideLifetime(Span(_unsafeStart: textStart, count: header.pointee.textCount), borrowing: self)
    }
  }

  @inlinable func contains(_ kind: FieldName) -> Bool {
    memory != nil && header.pointee.kinds & kind.bit != 0
  }

  @inlinable @inline(__always) mutating func append(_ field: Field) {
    reserve(fields: 1)
    place(field)
  }

  /// Says where the bytes went.
  @inlinable mutating func append(text bytes: Bytes) -> Range<Int> {
    reserve(bytes: bytes.count)
    return place(bytes)
  }

  @inline(__always) mutating func append(name: Bytes, value: Bytes) {
    reserve(fields: 1, bytes: name.count + value.count)
    place(Field(kind: FieldName(name), name: place(name), value: place(value)))
  }

  mutating func overwriteText(in range: Range<Int>, with byte: UInt8) {
    precondition(range.lowerBound >= 0 && range.upperBound <= text.count)
    reserve()
    (textStart + range.lowerBound).update(repeating: byte, count: range.count)
  }

  mutating func overwriteText(from start: Int, with bytes: Bytes) {
    precondition(start >= 0 && start + bytes.count <= text.count)
    reserve()
    for index in bytes.indices { textStart[start + index] = bytes[index] }
  }

  @inlinable mutating func removeAll(where isUnwanted: (Field) -> Bool) {
    reserve()
    let count = endIndex
    header.pointee.fieldCount = 0
    header.pointee.kinds = 0
    for index in 0..<count where !isUnwanted(fieldStart[index]) { place(fieldStart[index]) }
  }

  /// Makes the memory this table's own, with room for that much more.
  @inlinable @inline(__always) mutating func reserve(fields: Int = 0, bytes: Int = 0) {
    guard isKnownUniquelyReferenced(&memory), fields <= header.pointee.fieldCapacity &- header.pointee.fieldCount,
      bytes <= header.pointee.textCapacity &- header.pointee.textCount
    else { return reallocate(fields: fields, bytes: bytes) }
  }

  @usableFromInline mutating func reallocate(fields: Int, bytes: Int) {
    var sizes = memory == nil ? Header() : header.pointee
    sizes.fieldCapacity = sizes.fieldCount + Swift.max(fields, sizes.fieldCount / 2, 4)
    sizes.textCapacity = sizes.textCount + Swift.max(bytes, sizes.textCount / 2, 64)
    let slots = sizes.fieldCapacity + sizes.textCapacity / MemoryLayout<Field>.stride + 1
    var grown = FieldTable()
    grown.memory = unsafeDowncast(Memory.create(minimumCapacity: slots) { _ in sizes }, to: Memory.self)
    if memory != nil {
      grown.fieldStart.initialize(from: fieldStart, count: sizes.fieldCount)
      grown.textStart.initialize(from: textStart, count: sizes.textCount)
    }
    swap(&self, &grown)
  }

  // MARK: Only for a table that has memory, and to write, only in room that was just reserved

  @inlinable var header: UnsafeMutablePointer<Header> {
    memory.unsafelyUnwrapped.withUnsafeMutablePointerToHeader { $0 }
  }

  @inlinable var fieldStart: UnsafeMutablePointer<Field> {
    memory.unsafelyUnwrapped.withUnsafeMutablePointerToElements { $0 }
  }

  @inlinable var textStart: UnsafeMutablePointer<UInt8> {
    UnsafeMutableRawPointer(fieldStart + header.pointee.fieldCapacity).assumingMemoryBound(to: UInt8.self)
  }

  @inlinable @inline(__always) func place(_ field: Field) {
    (fieldStart + header.pointee.fieldCount).initialize(to: field)
    header.pointee.fieldCount &+= 1
    header.pointee.kinds |= field.kind.bit
  }

  @inlinable @inline(__always) func place(_ bytes: Bytes) -> Range<Int> {
    let start = header.pointee.textCount
    bytes.withUnsafeBufferPointer { source in
      if let first = source.baseAddress { (textStart + start).initialize(from: first, count: source.count) }
    }
    header.pointee.textCount = start &+ bytes.count
    return start..<start &+ bytes.count
  }
}
