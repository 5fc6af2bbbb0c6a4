import SallyportWire
import TestSupport
import Testing

@Suite struct ByteQueueTests {
  @Test func behavesLikeAnArray() {
    var random = SeededGenerator(seed: 1)
    var queue = ByteQueue(pool: BlockPool())
    var model = [UInt8]()
    for step in 0..<600 {
      if random.number(0...2) > 0 {
        let bytes = Array(repeating: UInt8(truncatingIfNeeded: step), count: random.number(0...5000))
        queue.append(bytes.span)
        model += bytes
      } else {
        let count = random.number(0...12000)
        queue.removeFirst(count)
        model.removeFirst(min(count, model.count))
      }
      #expect(Array(queue.bytes) == model, "step \(step)")
    }
  }

  /// Uses enough queues that some blocks are pooled and others freed, in sizes from the allocator and from the kernel.
  @Test(arguments: 11...21) func fillsBlocksToTheirLastByte(exponent: Int) {
    let pool = BlockPool()
    func fill(_ remaining: UInt8) {
      let bytes = [UInt8](repeating: remaining, count: 1 << exponent)
      var queue = ByteQueue(pool: pool)
      queue.append(bytes.span)
      if remaining > 0 { fill(remaining - 1) }
      let isIntact = Array(queue.bytes) == bytes
      #expect(isIntact)
    }
    fill(5)
    fill(5)
    #expect(pool.inUseCount == 0)
  }

  @Test(arguments: [
    (0, UInt(10), 1, "0"), (1234, 10, 6, "001234"), (255, 16, 1, "ff"), (Int.max, 10, 1, "9223372036854775807"),
  ])
  func writesNumbers(number: Int, radix: UInt, width: Int, expected: String) {
    var queue = ByteQueue(pool: BlockPool())
    queue.append(number: number, radix: radix, width: width)
    #expect(String(queue.bytes) == expected)
  }
}
