/// The id of a task in the log and in `Sallyport-Id`.
package struct TaskID: Hashable, Sendable, CustomStringConvertible {
  let value: UInt64

  package var description: String {
    let digits = String(value, radix: 16)
    return String(repeating: "0", count: 16 - digits.count) + digits
  }

  /// A source of ids that don't repeat and that differ at a glance. They are not secret.
  package struct Generator {
    private var count: UInt64
    private let oddStride: UInt64

    package init(seed: UInt64 = .random(in: 0 ... .max)) {
      count = seed
      oddStride = seed.byteSwapped | 1
    }

    package mutating func next() -> TaskID {
      count &+= oddStride
      return TaskID(value: count)
    }
  }
}

extension TaskID {
  package init?(_ text: Substring) {
    guard let value = UInt64(text, radix: 16) else { return nil }
    self.init(value: value)
  }
}
