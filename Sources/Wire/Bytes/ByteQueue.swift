/// A first-in, first-out byte buffer. It holds memory only while it holds bytes.
@usableFromInline package struct ByteQueue: ~Copyable {
  @usableFromInline let pool: BlockPool
  @usableFromInline var block = UnsafeMutableBufferPointer<UInt8>(start: nil, count: 0)
  @usableFromInline var start = 0
  @usableFromInline var end = 0

  @inlinable package init(pool: BlockPool) {
    self.pool = pool
  }

  deinit {
    if !block.isEmpty { pool.release(block) }
  }

  @inlinable package var count: Int { end &- start }
  @inlinable package var isEmpty: Bool { end == start }

  /// The size of the block that it holds.
  @inlinable package var capacity: Int { block.count }

  @inlinable package var bytes: Bytes {
    @_lifetime(borrow self) borrowing get {
      let filled = UnsafeBufferPointer(rebasing: block[start..<end])
      return _overrideLifetime(Span(_unsafeElements: filled), borrowing: self)
    }
  }

  @inlinable package mutating func append(_ bytes: Bytes) {
    bytes.withUnsafeBufferPointer { append(copying: $0) }
  }

  @inlinable @inline(__always) package mutating func append(_ text: StaticString) {
    append(copying: UnsafeBufferPointer(start: text.utf8Start, count: text.utf8CodeUnitCount))
  }

  package mutating func append(text: String) {
    append(text.utf8Span.span)
  }

  /// Appends a number that is not negative, padded with zeros to `width`.
  @inlinable @inline(__always) package mutating func append(number: Int, radix: UInt = 10, width: Int = 1) {
    var length = 1
    var rest = number.magnitude
    while rest >= radix {
      rest /= radix
      length += 1
    }
    length = max(length, width)
    if block.count - end < length { makeRoom(for: length) }
    rest = number.magnitude
    for index in (end..<end + length).reversed() {
      let digit = UInt8(truncatingIfNeeded: rest % radix)
      block[index] = digit < 10 ? digit &+ UInt8(ascii: "0") : digit &- 10 &+ UInt8(ascii: "a")
      rest /= radix
    }
    end += length
  }

  /// Lets a system call or a library write up to `length` bytes in place. `fill` returns how many it wrote.
  @inlinable package mutating func append(upTo length: Int, filling fill: (UnsafeMutableRawBufferPointer) -> Int) {
    if block.count - end < length { makeRoom(for: length) }
    let space = UnsafeMutableBufferPointer(rebasing: block[end..<end + length])
    let written = fill(UnsafeMutableRawBufferPointer(space))
    end += max(0, min(length, written))
    if isEmpty { removeAll() }
  }

  /// Reserves `capacity` bytes, so that the queue can grow without moving again. Does nothing to an empty queue.
  @inlinable package mutating func reserve(_ capacity: Int) {
    if !isEmpty, block.count < capacity { makeRoom(for: capacity - count) }
  }

  @inlinable package mutating func removeFirst(_ length: Int) {
    start += min(length, count)
    if isEmpty { removeAll() }
  }

  @inlinable package mutating func removeAll() {
    guard !block.isEmpty else { return }
    pool.release(block)
    block = .init(start: nil, count: 0)
    start = 0
    end = 0
  }

  /// Moves the content out, so that it can be lent to code that may touch this queue again.
  @inlinable package mutating func take() -> ByteQueue {
    var taken = ByteQueue(pool: pool)
    swap(&taken, &self)
    return taken
  }

  @inlinable @inline(__always) mutating func append(copying source: UnsafeBufferPointer<UInt8>) {
    guard let base = source.baseAddress, !source.isEmpty else { return }
    if block.count &- end < source.count { makeRoom(for: source.count) }
    (block.baseAddress.unsafelyUnwrapped + end).initialize(from: base, count: source.count)
    end &+= source.count
  }

  /// Moves the bytes to a block with 50% spare capacity, so that a byte is copied a bounded number of times.
  @usableFromInline mutating func makeRoom(for length: Int) {
    guard !block.isEmpty else {
      block = pool.acquire(atLeast: length)
      return
    }
    let larger = pool.acquire(atLeast: count + max(length, count / 2))
    let filled = larger.initialize(fromContentsOf: UnsafeBufferPointer(rebasing: block[start..<end]))
    pool.release(block)
    block = larger
    start = 0
    end = filled
  }
}
