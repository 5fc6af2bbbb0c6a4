package import FoundationEssentials
package import SallyportPolicy

// What a device and its gateway say about the activity log. A member's name is its key on the wire.

/// The endpoints under `logs/`, with which a device uploads its log.
package enum LogEndpoint: String, CaseIterable, Sendable {
  case begin, part, cancel
}

/// The part of a `DeviceView` that concerns the log. A device whose view has none keeps no log.
package struct LogPolicy: Codable, Equatable, Sendable {
  /// The values that `size` may have.
  package static let sizes = (64 << 10)...(8 << 20)

  /// The most bytes that the device keeps, and that one upload may have.
  package let size: Int
  /// The most seconds for which detail may be on.
  package let maxDetail: Int
  /// The id under which an administrator wants the log uploaded.
  package var request: String?
  /// The detail that an administrator has turned on.
  package var detail: DetailPeriod?

  package init(size: Int, maxDetail: Int, orders: LogOrders = LogOrders()) {
    self.size = size
    self.maxDetail = maxDetail
    request = orders.request
    detail = orders.detail
  }
}

/// The body of `logs/begin`. Repeating it for an upload that has begun asks how far that has got.
package struct BeginLogRequest: Codable, Equatable, Sendable {
  /// A name that the device has chosen for the upload, or the `request` of its view.
  package let id: String
  package let size: Int
  /// Whether the gateway has taken a part before. An upload that it has removed since then does not begin again.
  package var isResuming: Bool?

  package init(id: String, size: Int) {
    self.id = id
    self.size = size
  }
}

/// The body of `logs/part`. A part whose offset is not the gateway's is ignored.
package struct LogPartRequest: Codable, Equatable, Sendable {
  /// The bytes in each part but the last.
  package static let partSize = 64 << 10

  package let id: String
  package let offset: Int
  package let data: Data

  package init(id: String, offset: Int, data: Data) {
    self.id = id
    self.offset = offset
    self.data = data
  }
}

/// The body of `logs/cancel`.
package struct CancelLogRequest: Codable, Equatable, Sendable {
  package let id: String

  package init(id: String) {
    self.id = id
  }
}

/// The response to each `LogEndpoint`.
package struct LogOffsetResponse: Codable, Equatable, Sendable {
  /// The bytes of the upload that the gateway has saved, which is the offset of the next part.
  package let received: Int

  package init(received: Int) {
    self.received = received
  }
}
