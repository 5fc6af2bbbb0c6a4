/// What one node tells the others with NOTIFY: its own mark, and the numbers of channels, or none for the roster.
/// Releases that run side by side read this, so its form is fixed.
enum Notification {
  case roster
  case channels([Int])

  static let topic = "sallyport"
  /// A payload may have 8,000 bytes.
  private static let channelsInOne = 350

  static func all(about channels: Set<Int>) -> [Notification] {
    let numbers = Array(channels)
    return stride(from: 0, to: numbers.count, by: channelsInOne).map {
      .channels(Array(numbers.dropFirst($0).prefix(channelsInOne)))
    }
  }

  /// Nil for one that `listener` sent itself.
  init?(payload: String, heardBy listener: String) {
    let words = payload.split(separator: " ")
    guard words.first != listener[...] else { return nil }
    self = words.count > 1 ? .channels(words.dropFirst().compactMap { Int($0) }) : .roster
  }

  func payload(from sender: String) -> String {
    guard case .channels(let numbers) = self else { return sender }
    return ([sender] + numbers.map(String.init)).joined(separator: " ")
  }
}
