import CNGHTTP2

/// The parts of an HTTP/2 frame that the connection looks at.
struct HTTP2Frame {
  enum Kind {
    case data, headers, settings, pushPromise, ping, pingAck, goAway, other
    case reset, priorityUpdate
  }

  let kind: Kind
  let streamID: Int32
  let length: Int
  let endsStream: Bool
  /// The stream that a PUSH_PROMISE reserves.
  let promisedID: Int32
  /// The error code of a RST_STREAM.
  let errorCode: nghttp2_error_code
  /// Whether it is a GOAWAY with HTTP_1_1_REQUIRED.
  let asksForHTTP1: Bool

  init(_ frame: UnsafePointer<nghttp2_frame>?) {
    // The whole union is never read, since nghttp2 may pass a member that is smaller than the union.
    let header = UnsafeRawPointer(frame)?.load(as: nghttp2_frame_hd.self) ?? nghttp2_frame_hd()
    kind =
      switch nghttp2_frame_type(UInt32(header.type)) {
      case NGHTTP2_DATA: .data
      case NGHTTP2_HEADERS: .headers
      case NGHTTP2_SETTINGS: .settings
      case NGHTTP2_PUSH_PROMISE: .pushPromise
      case NGHTTP2_PING where UInt32(header.flags) & NGHTTP2_FLAG_ACK.rawValue != 0: .pingAck
      case NGHTTP2_PING: .ping
      case NGHTTP2_RST_STREAM: .reset
      case NGHTTP2_GOAWAY: .goAway
      default: header.type == PriorityUpdate.frameType ? .priorityUpdate : .other
      }
    streamID = header.stream_id
    length = header.length
    promisedID =
      kind == .pushPromise ? UnsafeRawPointer(frame)?.load(as: nghttp2_push_promise.self).promised_stream_id ?? 0 : 0
    errorCode = .init(kind == .reset ? UnsafeRawPointer(frame)?.load(as: nghttp2_rst_stream.self).error_code ?? 0 : 0)
    asksForHTTP1 =
      kind == .goAway
      && UnsafeRawPointer(frame)?.load(as: nghttp2_goaway.self).error_code == NGHTTP2_HTTP_1_1_REQUIRED.rawValue
    endsStream = (kind == .data || kind == .headers) && UInt32(header.flags) & NGHTTP2_FLAG_END_STREAM.rawValue != 0
  }

  /// Whether the error code says that the frame's receiver broke the protocol or a limit.
  var blamesReceiver: Bool {
    switch errorCode {
    case NGHTTP2_NO_ERROR, NGHTTP2_INTERNAL_ERROR, NGHTTP2_CONNECT_ERROR, NGHTTP2_CANCEL: false
    default: true
    }
  }
}
