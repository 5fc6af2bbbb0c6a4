/// Decides who may read a task's body. The body is not kept, so a second reader would get a part of it, or nothing, and
/// take that for the whole.
struct BodyAccess {
  private enum State {
    case unread
    /// One reader has the whole body, or the body has been read to its end.
    case taken
    /// An iterator is waiting for a chunk.
    case reading(iterator: Int)
    /// An iterator has got its chunk. A new one may go on from there, as after a `break`.
    case betweenChunks(iterator: Int)
  }

  private static let refusal = ClientError(
    .bodyAlreadyRead, "the task's body can be read only once, and another call has begun to read it")

  private var state = State.unread

  /// Gives the body to a reader that needs all of it.
  mutating func takeWhole() throws(ClientError) {
    guard case .unread = state else { throw Self.refusal }
    state = .taken
  }

  /// Lets an iterator read one chunk, and returns its number. A new iterator has no number yet, and takes over from the
  /// one before it.
  mutating func beginChunk(for iterator: Int?) throws(ClientError) -> Int {
    let number: Int
    switch state {
    case .unread: number = 0
    case .betweenChunks(let last) where iterator == nil: number = last + 1
    case .betweenChunks(let last) where iterator == last: number = last
    case .betweenChunks, .reading, .taken: throw Self.refusal
    }
    state = .reading(iterator: number)
    return number
  }

  mutating func endChunk(isEndOfBody: Bool) {
    guard case .reading(let iterator) = state else { return }
    state = isEndOfBody ? .taken : .betweenChunks(iterator: iterator)
  }
}
