/// How far the bytes of an HTTP/2 connection have got, for an owner that judges whether it still works.
package struct ConnectionProgress {
  /// The bytes that have come from the peer.
  package var received = 0
  /// The bytes that the kernel has taken to send.
  package var written = 0
  /// Those of `written` that the next hop has acknowledged. That may be a relay, which still holds them.
  package var acknowledged = 0
  /// Whether the peer has yet to answer a PING.
  package var awaitsPingAnswer = false

  package init() {}
}
