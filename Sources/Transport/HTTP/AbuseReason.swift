/// Why a connection was closed for abuse. Its raw value is a metric's label.
package enum AbuseReason: String, CaseIterable, Sendable {
  case resets, continuations, pings, settings, promises
  /// PRIORITY, WINDOW_UPDATE, and DATA or HEADERS that bring no stream anything.
  case emptyFrames = "empty_frames"
  case headerBomb = "header_bomb"
  /// An HTTP/2 head that did not arrive in time.
  case slowHead = "slow_head"
  /// Its user has too many transfers that don't move.
  case stalled
  /// It had not authenticated, and a newer connection needed its place.
  case unauthenticated
  /// The buffers were over their budget, and its user held the most.
  case memory
  /// Its user had more than a fair share of the descriptors or the connections.
  case userShare = "user_share"
  /// Its user's requests were refused too often.
  case refusals
}
