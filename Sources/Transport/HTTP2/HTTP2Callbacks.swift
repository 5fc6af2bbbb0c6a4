import CNGHTTP2
import SallyportWire

/// The part of a frame that the connection looks at.
struct Frame {
  enum Kind {
    case data, headers, settings, pushPromise, ping, pingAnswer, goAway, other
    case reset
  }

  let kind: Kind
  let streamID: Int32
  let length: Int
  let endsStream: Bool
  /// Of a PUSH_PROMISE.
  let promisedID: Int32
  /// Of a RST_STREAM.
  let errorCode: nghttp2_error_code
  /// Whether it is a GOAWAY with HTTP_1_1_REQUIRED.
  let asksForHTTP1: Bool

  fileprivate init(_ frame: UnsafePointer<nghttp2_frame>?) {
    // Never the whole union is read: nghttp2 may pass a union member that is smaller than the union.
    let header = UnsafeRawPointer(frame)?.load(as: nghttp2_frame_hd.self) ?? nghttp2_frame_hd()
    kind =
      switch nghttp2_frame_type(UInt32(header.type)) {
      case NGHTTP2_DATA: .data
      case NGHTTP2_HEADERS: .headers
      case NGHTTP2_SETTINGS: .settings
      case NGHTTP2_PUSH_PROMISE: .pushPromise
      case NGHTTP2_PING where UInt32(header.flags) & NGHTTP2_FLAG_ACK.rawValue != 0: .pingAnswer
      case NGHTTP2_PING: .ping
      case NGHTTP2_RST_STREAM: .reset
      case NGHTTP2_GOAWAY: .goAway
      default: .other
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

  var blamesReceiver: Bool {
    switch errorCode {
    case NGHTTP2_NO_ERROR, NGHTTP2_INTERNAL_ERROR, NGHTTP2_CONNECT_ERROR, NGHTTP2_CANCEL: false
    default: true
    }
  }
}

/// Events come only from inside a call that the connection makes, so it is alive without a reference of their own.
@inline(__always) private func withConnection<Result>(
  _ pointer: UnsafeMutableRawPointer?, _ body: (HTTP2Connection) -> Result
) -> Result {
  Unmanaged.fromOpaque(pointer.unsafelyUnwrapped)._withUnsafeGuaranteedRef(body)
}

private func status(goingOn: Bool) -> Int32 {
  goingOn ? 0 : NGHTTP2_ERR_CALLBACK_FAILURE.rawValue
}

extension HTTP2Session {
  nonisolated(unsafe) static let callbacks: OpaquePointer? = {
    var callbacks: OpaquePointer?
    nghttp2_session_callbacks_new(&callbacks)
    nghttp2_session_callbacks_set_on_begin_frame_callback(callbacks) { _, header, owner in
      guard let header = header?.pointee else { return 0 }
      return status(goingOn: withConnection(owner) { $0.frameBegan(header) })
    }
    nghttp2_session_callbacks_set_on_begin_headers_callback(callbacks) { _, frame, owner in
      withConnection(owner) { $0.headersBegan(in: Frame(frame)) }
      return 0
    }
    nghttp2_session_callbacks_set_on_header_callback(callbacks) {
      _, _, name, nameLength, value, valueLength, _, owner in
      let name = UnsafeBufferPointer(start: name, count: nameLength)
      let value = UnsafeBufferPointer(start: value, count: valueLength)
      return withConnection(owner) {
        $0.block.add(name: name.span, value: value.span)
        return status(goingOn: $0.floodGuard.admitsField(ofSize: nameLength + valueLength))
      }
    }
    nghttp2_session_callbacks_set_on_invalid_header_callback(callbacks) {
      _, _, name, nameLength, value, valueLength, _, owner in
      let name = UnsafeBufferPointer(start: name, count: nameLength)
      let value = UnsafeBufferPointer(start: value, count: valueLength)
      return withConnection(owner) {
        $0.block.addDisputed(name: name.span, value: value.span)
        return status(goingOn: $0.floodGuard.admitsField(ofSize: nameLength + valueLength))
      }
    }
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks) { _, frame, owner in
      withConnection(owner) {
        let frame = Frame(frame)
        if frame.kind == .headers { $0.floodGuard.noteProgress() }
        $0.received(frame)
      }
      return 0
    }
    nghttp2_session_callbacks_set_on_invalid_frame_recv_callback(callbacks) { _, frame, _, owner in
      withConnection(owner) { $0.receivedInvalid(Frame(frame)) }
      return 0
    }
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks) { _, _, id, data, length, owner in
      let data = UnsafeBufferPointer(start: data, count: length)
      withConnection(owner) { $0.received(data.span, on: id) }
      return 0
    }
    nghttp2_session_callbacks_set_on_frame_send_callback(callbacks) { _, frame, owner in
      withConnection(owner) { $0.sent(Frame(frame)) }
      return 0
    }
    nghttp2_session_callbacks_set_on_frame_not_send_callback(callbacks) { _, frame, _, owner in
      withConnection(owner) { $0.couldNotSend(Frame(frame)) }
      return 0
    }
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks) { _, id, code, owner in
      withConnection(owner) { $0.streamClosed(id, with: nghttp2_error_code(code)) }
      return 0
    }
    nghttp2_session_callbacks_set_send_data_callback(callbacks) { _, frame, header, length, _, owner in
      withConnection(owner) { connection in
        guard let stream = connection.stream(Frame(frame).streamID) else {
          return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE.rawValue
        }
        connection.transport.send(Bytes(_unsafeElements: UnsafeBufferPointer(start: header, count: 9)))
        stream.moveData(length, to: connection.transport)
        return connection.transport.isWritable ? 0 : NGHTTP2_ERR_PAUSE.rawValue
      }
    }
    return callbacks
  }()

  /// Says what the next DATA frame holds. Its bytes then go from the stream's queue straight to the transport.
  static let describeData: nghttp2_data_source_read_callback = { _, id, _, room, flags, _, owner in
    guard let next = withConnection(owner, { $0.stream(id)?.nextData(upTo: room) }) else {
      return Int(NGHTTP2_ERR_DEFERRED.rawValue)
    }
    flags?.pointee =
      NGHTTP2_DATA_FLAG_NO_COPY.rawValue | (next.isLast ? NGHTTP2_DATA_FLAG_EOF.rawValue : 0)
      | (next.trailersFollow ? NGHTTP2_DATA_FLAG_NO_END_STREAM.rawValue : 0)
    return next.length
  }
}
