/// The message that one node sends to the others with NOTIFY: its sender id, then the numbers of the changed channels,
/// or none if the rows of the registry cache have changed. Releases that run side by side read this, so its form is
/// fixed.
enum NotifyMessage {
  case cachedRows
  case channels([Int])

  static let topic = "sallyport"
  /// The most channels in one message, whose payload is limited to 8,000 bytes.
  private static let maxChannelsPerMessage = 350

  static func all(about channels: Set<Int>) -> [NotifyMessage] {
    let numbers = Array(channels)
    return stride(from: 0, to: numbers.count, by: maxChannelsPerMessage).map {
      .channels(Array(numbers.dropFirst($0).prefix(maxChannelsPerMessage)))
    }
  }

  /// Parses a payload. Fails for one that `listener` sent itself.
  init?(payload: String, receivedBy listener: String) {
    let words = payload.split(separator: " ")
    guard words.first != listener[...] else { return nil }
    self = words.count > 1 ? .channels(words.dropFirst().compactMap { Int($0) }) : .cachedRows
  }

  func payload(from sender: String) -> String {
    guard case .channels(let numbers) = self else { return sender }
    return ([sender] + numbers.map(String.init)).joined(separator: " ")
  }
}
