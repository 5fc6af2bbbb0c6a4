import SallyportWire

extension ResponseHead {
  static var ofEventStream: ResponseHead {
    var head = ResponseHead(status: 200)
    head.hasBody = true
    head.fields.append("Content-Type", "text/event-stream")
    head.fields.append("Cache-Control", "no-store")
    return head
  }
}
