/// A reason why the broker, or a connection between two apps, has failed.
package enum BrokerError: Error, Equatable {
  /// The broker's folder or a socket in it can't be used. The text says why.
  case unusable(String)
  /// The other process is another user's.
  case foreignUser
  /// The other app has as many connections as it takes.
  case busy
  /// The other app has closed the connection, or has ended.
  case closed
  case timedOut
  /// A message is longer than its kind may be.
  case tooLarge
  /// A message is not one that can come at this point.
  case malformed
}
