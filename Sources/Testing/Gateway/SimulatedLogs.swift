import FoundationEssentials
import SallyportClient
import SallyportDeviceProtocol

/// The logs that a simulation's devices upload.
@NetworkActor final class SimulatedLogs {
  private struct Upload {
    let size: Int
    var bytes = Data()
  }

  private var uploads: [String: Upload] = [:]
  /// The complete uploads that the test has not taken yet.
  private var completed: [String] = []
  private let changed = LoopCondition()

  nonisolated init() {}

  /// Waits for an upload to be complete, and returns its text.
  func takeCompleted() async throws(ClientError) -> String {
    try await changed.wait { !completed.isEmpty }
    return completed.removeFirst()
  }

  fileprivate func begin(_ request: BeginLogRequest) -> Int {
    if uploads[request.id] == nil { uploads[request.id] = Upload(size: request.size) }
    return uploads[request.id]?.bytes.count ?? 0
  }

  fileprivate func save(_ part: LogPartRequest) throws(ClientError) -> Int {
    guard var upload = uploads[part.id] else {
      throw ClientError(.refused, "That upload has not begun, or has been removed.", gatewayStatus: 404)
    }
    guard part.offset == upload.bytes.count, part.offset < upload.size else { return upload.bytes.count }
    upload.bytes += part.data
    uploads[part.id] = upload
    if upload.bytes.count == upload.size {
      completed.append(String(decoding: upload.bytes, as: UTF8.self))
      changed.notify()
    }
    return upload.bytes.count
  }

  fileprivate func cancel(_ request: CancelLogRequest) -> Int {
    uploads[request.id] = nil
    return 0
  }
}

extension SimulatedGateway {
  func serve(_ endpoint: LogEndpoint, body: Data, from device: SimulatedRegistry.Device) throws -> LogOffsetResponse {
    if device.isWiped { try registry.requireActive(device) }
    guard registry.settings.logs != nil else {
      throw ClientError(.refused, "The gateway takes no logs.", gatewayStatus: 409)
    }
    let decoder = JSONDecoder()
    let received =
      switch endpoint {
      case .begin: logs.begin(try decoder.decode(BeginLogRequest.self, from: body))
      case .part: try logs.save(decoder.decode(LogPartRequest.self, from: body))
      case .cancel: logs.cancel(try decoder.decode(CancelLogRequest.self, from: body))
      }
    return LogOffsetResponse(received: received)
  }
}

extension SimulatedRegistry {
  func logPolicy(of device: Device) -> LogPolicy? {
    var policy = settings.logs
    policy?.request = device.logRequest
    policy?.detail = device.logDetail
    return policy
  }
}
