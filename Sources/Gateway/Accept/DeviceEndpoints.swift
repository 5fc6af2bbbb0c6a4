import SallyportTransport
import SallyportWire

/// The paths at which a device speaks to the gateway itself. Calls to them are no tasks.
enum DeviceEndpoints {
  static func isAddressed(by request: borrowing RequestHead, dialledHost: Host?, over httpProtocol: HTTPProtocol)
    -> Bool
  {
    guard request.path.starts(with: "/.well-known/sallyport/") else { return false }
    if httpProtocol == .http1 { return request.scheme == nil }
    return request.scheme == .https && dialledHost != nil && request.target?.host == dialledHost
  }

  static func serve(_ request: borrowing RequestHead, on stream: any IncomingStream) {
    // A browser adds one of these to whatever a page makes it send, and no page may act as the device.
    let isFromWebPage = request.fields.contains(.origin) || request.fields.contains(.secFetchSite)
    if isFromWebPage {
      let head = ResponseHead(status: 403, reason: "Forbidden")
      stream.answer(head, to: request.method, sentence: "A web page may not call the gateway.")
    } else {
      let head = ResponseHead(status: 404, reason: "Not Found")
      stream.answer(head, to: request.method, sentence: "The gateway has no such endpoint.")
    }
  }
}
