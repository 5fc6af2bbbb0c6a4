import SallyportWire

extension RequestHead {
  /// With HPACK's overhead, this still fits the frames that a gateway takes at its lowest `head_size`.
  static let largestForGateway = 128 << 10
  private static let longestText = 64 << 10

  /// Past these sizes nghttp2 ends the whole connection, and so every other task, where it would refuse one request.
  func checkSizeForSharedConnection() throws(ClientError) {
    let hasLongField = fields.all.contains { max($0.name.count, $0.value.count) > Self.longestText }
    let hasLongLine = [methodRange, authorityRange, pathRange].contains { $0.count > Self.longestText }
    guard !hasLongField, !hasLongLine, fields.all.text.count <= Self.largestForGateway else {
      throw ClientError(.headTooLarge, "a request's head may have 128 KiB, and its URL or one field 64 KiB")
    }
  }
}
