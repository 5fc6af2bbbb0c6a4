import SallyportWire

/// Notices when the wall clock has been set back, after which dates that were stored before may lie far in the future.
///
/// Such dates are mended once for each correction, and not whenever they are seen. Otherwise two nodes whose clocks
/// differ would undo each other's work without end.
struct ClockWatch {
  /// The seconds by which a date may be later than expected, and still count as right.
  static let tolerance = 60

  /// The clock's offset at the last look.
  private var offset: Int?

  /// Whether the clock has been set back since the last call. The first call says so too, since a start often follows.
  mutating func mayHaveBeenSetBack() -> Bool {
    let current = Instant.wallClockOffset / 1_000_000_000
    defer { offset = current }
    return offset.map { current < $0 - Self.tolerance } ?? true
  }
}
