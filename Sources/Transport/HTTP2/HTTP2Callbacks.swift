import CNGHTTP2
import SallyportWire

/// Runs `body` with a callback's connection. Callbacks come only from inside a call that the connection makes, so it is
/// alive without another reference.
@inline(__always) private func withConnection<Result>(
  _ pointer: UnsafeMutableRawPointer?, _ body: (HTTP2Connection) -> Result
) -> Result {
  Unmanaged.fromOpaque(pointer.unsafelyUnwrapped)._withUnsafeGuaranteedRef(body)
}

private func status(continuing: Bool) -> Int32 {
  continuing ? 0 : NGHTTP2_ERR_CALLBACK_FAILURE.rawValue
}

extension HTTP2Session {
  nonisolated(unsafe) static let callbacks: OpaquePointer? = {
    var callbacks: OpaquePointer?
    nghttp2_session_callbacks_new(&callbacks)
    nghttp2_session_callbacks_set_on_begin_frame_callback(callbacks) { _, header, owner in
      guard let header = header?.pointee else { return 0 }
      return status(continuing: withConnection(owner) { $0.frameBegan(header) })
    }
    nghttp2_session_callbacks_set_on_begin_headers_callback(callbacks) { _, frame, owner in
      withConnection(owner) { $0.headersBegan(in: HTTP2Frame(frame)) }
      return 0
    }
    nghttp2_session_callbacks_set_on_header_callback(callbacks) {
      _, _, name, nameLength, value, valueLength, _, owner in
      let name = UnsafeBufferPointer(start: name, count: nameLength)
      let value = UnsafeBufferPointer(start: value, count: valueLength)
      return withConnection(owner) {
        $0.block.add(name: name.span, value: value.span)
        guard $0.floodGuard.admitsHeader(ofSize: nameLength + valueLength) else { return status(continuing: false) }
        return $0.isInputHeld ? NGHTTP2_ERR_PAUSE.rawValue : 0
      }
    }
    nghttp2_session_callbacks_set_on_invalid_header_callback(callbacks) {
      _, _, name, nameLength, value, valueLength, _, owner in
      let name = UnsafeBufferPointer(start: name, count: nameLength)
      let value = UnsafeBufferPointer(start: value, count: valueLength)
      return withConnection(owner) {
        $0.block.addInvalid(name: name.span, value: value.span)
        return status(continuing: $0.floodGuard.admitsHeader(ofSize: nameLength + valueLength))
      }
    }
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks) { _, frame, owner in
      withConnection(owner) {
        let frame = HTTP2Frame(frame)
        if frame.kind == .headers { $0.floodGuard.noteProgress() }
        $0.frameEnded()
        $0.received(frame)
      }
      return 0
    }
    nghttp2_session_callbacks_set_on_invalid_frame_recv_callback(callbacks) { _, frame, _, owner in
      withConnection(owner) { $0.receivedInvalid(HTTP2Frame(frame)) }
      return 0
    }
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks) { _, _, id, data, length, owner in
      let data = UnsafeBufferPointer(start: data, count: length)
      withConnection(owner) { $0.received(data.span, on: id) }
      return 0
    }
    nghttp2_session_callbacks_set_on_extension_chunk_recv_callback(callbacks) { _, _, data, length, owner in
      let data = UnsafeBufferPointer(start: data, count: length)
      withConnection(owner) { $0.receivedExtensionPayload(data.span) }
      return 0
    }
    // nghttp2 reports an extension frame only if this is set. The connection has the payload already.
    nghttp2_session_callbacks_set_unpack_extension_callback(callbacks) { _, _, _, _ in 0 }
    nghttp2_session_callbacks_set_on_frame_send_callback(callbacks) { _, frame, owner in
      withConnection(owner) { $0.sent(HTTP2Frame(frame)) }
      return 0
    }
    nghttp2_session_callbacks_set_on_frame_not_send_callback(callbacks) { _, frame, _, owner in
      withConnection(owner) { $0.couldNotSend(HTTP2Frame(frame)) }
      return 0
    }
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks) { _, id, code, owner in
      withConnection(owner) { $0.streamClosed(id, with: nghttp2_error_code(code)) }
      return 0
    }
    nghttp2_session_callbacks_set_send_data_callback(callbacks) { _, frame, header, length, _, owner in
      withConnection(owner) { connection in
        guard let stream = connection.stream(HTTP2Frame(frame).streamID) else {
          return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE.rawValue
        }
        connection.transport.send(Bytes(_unsafeElements: UnsafeBufferPointer(start: header, count: 9)))
        stream.moveData(length, to: connection.transport)
        return connection.transport.isWritable ? 0 : NGHTTP2_ERR_PAUSE.rawValue
      }
    }
    return callbacks
  }()

  /// The callback that says what the next DATA frame holds. Its bytes then go from the stream's queue straight to the
  /// transport.
  static let describeData: nghttp2_data_source_read_callback = { _, id, _, room, flags, _, owner in
    guard let next = withConnection(owner, { $0.stream(id)?.nextData(upTo: room, scheduler: $0.scheduler) }) else {
      return Int(NGHTTP2_ERR_DEFERRED.rawValue)
    }
    flags?.pointee =
      NGHTTP2_DATA_FLAG_NO_COPY.rawValue | (next.isLast ? NGHTTP2_DATA_FLAG_EOF.rawValue : 0)
      | (next.trailersFollow ? NGHTTP2_DATA_FLAG_NO_END_STREAM.rawValue : 0)
    return next.length
  }
}
