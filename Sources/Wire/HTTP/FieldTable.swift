/// One header or trailer, as the ranges of its name and value in the text of its `FieldTable`.
@usableFromInline package struct Field: Sendable {
  @usableFromInline package let kind: FieldName
  /// The two ranges as 32-bit offsets, so that a typical head fits the allocator's fastest sizes.
  @usableFromInline let bounds: (nameStart: Int32, nameEnd: Int32, valueStart: Int32, valueEnd: Int32)

  @inlinable init(kind: FieldName, name: Range<Int>, value: Range<Int>) {
    self.kind = kind
    bounds = (Int32(name.lowerBound), Int32(name.upperBound), Int32(value.lowerBound), Int32(value.upperBound))
  }

  @inlinable package var name: Range<Int> { Int(bounds.nameStart)..<Int(bounds.nameEnd) }
  @inlinable package var value: Range<Int> { Int(bounds.valueStart)..<Int(bounds.valueEnd) }
}

/// The storage of `Fields`: an array of fields and the text that they point into, in one copy-on-write allocation.
@usableFromInline package struct FieldTable: RandomAccessCollection, @unchecked Sendable {
  @usableFromInline struct Header {
    @usableFromInline var fieldCount = 0
    @usableFromInline var fieldCapacity = 0
    @usableFromInline var textCount = 0
    @usableFromInline var textCapacity = 0
    /// The set of names, with a bit for each kind that is present, so that asking for an absent one needs no scan.
    @usableFromInline var kinds: UInt32 = 0

    @inlinable init() {}
  }

  /// The allocation, which holds `fieldCapacity` fields, then `textCapacity` bytes.
  @usableFromInline final class Storage: ManagedBuffer<Header, Field> {}

  @usableFromInline var storage: Storage?

  @inlinable init() {}

  @inlinable package var startIndex: Int { 0 }
  @inlinable package var endIndex: Int { storage == nil ? 0 : header.pointee.fieldCount }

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
      guard storage != nil else { return Bytes() }
      return _overrideLifetime(Span(_unsafeStart: textStart, count: header.pointee.textCount), borrowing: self)
    }
  }

  @inlinable func contains(_ kind: FieldName) -> Bool {
    storage != nil && header.pointee.kinds & kind.bit != 0
  }

  @inlinable @inline(__always) mutating func append(_ field: Field) {
    reserve(fields: 1)
    appendReserved(field)
  }

  /// Appends bytes to the text, and returns their range.
  @inlinable mutating func append(text bytes: Bytes) -> Range<Int> {
    reserve(bytes: bytes.count)
    return appendReserved(bytes)
  }

  @inline(__always) mutating func append(name: Bytes, value: Bytes) {
    reserve(fields: 1, bytes: name.count + value.count)
    appendReserved(Field(kind: FieldName(name), name: appendReserved(name), value: appendReserved(value)))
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
    for index in 0..<count where !isUnwanted(fieldStart[index]) { appendReserved(fieldStart[index]) }
  }

  /// Makes the storage uniquely referenced, with room for that many more fields and bytes.
  @inlinable @inline(__always) mutating func reserve(fields: Int = 0, bytes: Int = 0) {
    guard isKnownUniquelyReferenced(&storage), fields <= header.pointee.fieldCapacity &- header.pointee.fieldCount,
      bytes <= header.pointee.textCapacity &- header.pointee.textCount
    else { return reallocate(fields: fields, bytes: bytes) }
  }

  @usableFromInline mutating func reallocate(fields: Int, bytes: Int) {
    var sizes = storage == nil ? Header() : header.pointee
    sizes.fieldCapacity = sizes.fieldCount + Swift.max(fields, sizes.fieldCount / 2, 4)
    sizes.textCapacity = sizes.textCount + Swift.max(bytes, sizes.textCount / 2, 64)
    let slots = sizes.fieldCapacity + sizes.textCapacity / MemoryLayout<Field>.stride + 1
    var grown = FieldTable()
    grown.storage = unsafeDowncast(Storage.create(minimumCapacity: slots) { _ in sizes }, to: Storage.self)
    if storage != nil {
      grown.fieldStart.initialize(from: fieldStart, count: sizes.fieldCount)
      grown.textStart.initialize(from: textStart, count: sizes.textCount)
    }
    swap(&self, &grown)
  }

  // MARK: Unchecked access. The table must have storage, and a write needs room that was just reserved

  @inlinable var header: UnsafeMutablePointer<Header> {
    storage.unsafelyUnwrapped.withUnsafeMutablePointerToHeader { $0 }
  }

  @inlinable var fieldStart: UnsafeMutablePointer<Field> {
    storage.unsafelyUnwrapped.withUnsafeMutablePointerToElements { $0 }
  }

  @inlinable var textStart: UnsafeMutablePointer<UInt8> {
    UnsafeMutableRawPointer(fieldStart + header.pointee.fieldCapacity).assumingMemoryBound(to: UInt8.self)
  }

  @inlinable @inline(__always) func appendReserved(_ field: Field) {
    (fieldStart + header.pointee.fieldCount).initialize(to: field)
    header.pointee.fieldCount &+= 1
    header.pointee.kinds |= field.kind.bit
  }

  @inlinable @inline(__always) func appendReserved(_ bytes: Bytes) -> Range<Int> {
    let start = header.pointee.textCount
    bytes.withUnsafeBufferPointer { source in
      if let first = source.baseAddress { (textStart + start).initialize(from: first, count: source.count) }
    }
    header.pointee.textCount = start &+ bytes.count
    return start..<start &+ bytes.count
  }
}
