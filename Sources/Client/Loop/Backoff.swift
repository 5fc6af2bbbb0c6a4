/// Pauses between attempts that double up to half a minute. Each is cut by a random part, so that the devices which
/// lost one gateway together don't come back together.
struct Backoff {
  private static let shortest = 250
  private static let longest = 30000

  private var milliseconds: Int = shortest

  mutating func next() -> Duration {
    defer { milliseconds = min(2 * milliseconds, Self.longest) }
    return .milliseconds(Int.random(in: milliseconds / 2...milliseconds))
  }
}
