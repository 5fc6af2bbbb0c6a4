import CNGHTTP2
import SallyportWire

/// An `nghttp2_session`. Events go to the connection from inside `receive` and `send`, which must not be called again
/// from there; every other method may be. The connection holds the only copy, and destroys it when it closes.
struct HTTP2Session {
  enum Role {
    case server, client
  }

  let pointer: OpaquePointer

  init?(_ role: Role, for connection: Unmanaged<HTTP2Connection>, headLimit: Int) {
    var options: OpaquePointer?
    guard nghttp2_option_new(&options) == 0 else { return nil }
    defer { nghttp2_option_del(options) }
    nghttp2_option_set_no_auto_window_update(options, 1)
    nghttp2_option_set_no_closed_streams(options, 1)
    nghttp2_option_set_no_rfc9113_leading_and_trailing_ws_validation(options, 1)
    // nghttp2 checks these against its worst-case encoding, and both hops have their own limit on heads.
    nghttp2_option_set_max_send_header_block_length(options, 2 * headLimit + 16 * Fields.countLimit)
    nghttp2_option_set_max_continuations(options, 8 + headLimit / 4096)
    // `FloodGuard` limits resets, and can say that it did.
    nghttp2_option_set_stream_reset_rate_limit(options, 1 << 32, 1 << 32)
    if role == .server { nghttp2_option_set_user_recv_extension_type(options, PriorityUpdate.frameType) }

    var session: OpaquePointer?
    let create = role == .server ? nghttp2_session_server_new2 : nghttp2_session_client_new2
    guard create(&session, Self.callbacks, connection.toOpaque(), options) == 0, let session else { return nil }
    pointer = session
  }

  func destroy() {
    nghttp2_session_del(pointer)
  }

  /// Whether a GOAWAY has left nothing to do in either direction.
  var isFinished: Bool { nghttp2_session_want_read(pointer) == 0 && nghttp2_session_want_write(pointer) == 0 }
  var allowsRequests: Bool { nghttp2_session_check_request_allowed(pointer) != 0 }
  var queuedFrameCount: Int { nghttp2_session_get_outbound_queue_size(pointer) }
  /// Whether the connection's flow-control window lets us send data.
  var hasSendWindow: Bool { nghttp2_session_get_remote_window_size(pointer) > 0 }

  func peerSetting(_ setting: nghttp2_settings_id) -> Int {
    Int(nghttp2_session_get_remote_settings(pointer, setting))
  }

  /// Processes received bytes, and returns how many it used, which is all unless a callback has paused it. A negative
  /// result is nghttp2's error, after which the session may only be destroyed.
  func receive(_ bytes: Bytes) -> Int {
    bytes.withUnsafeBufferPointer { nghttp2_session_mem_recv(pointer, $0.baseAddress, $0.count) }
  }

  /// Sends frames while the transport takes them. Returns false if the connection can't go on.
  func send(to transport: any Stream) -> Bool {
    while transport.isWritable {
      var frame: UnsafePointer<UInt8>?
      let length = nghttp2_session_mem_send(pointer, &frame)
      guard length > 0 else { return length == 0 }
      transport.send(Bytes(_unsafeElements: UnsafeBufferPointer(start: frame, count: length)))
    }
    return true
  }

  func submit(settings: [(nghttp2_settings_id, Int)]) {
    let entries = settings.map { nghttp2_settings_entry(settings_id: Int32($0.rawValue), value: UInt32(clamping: $1)) }
    nghttp2_submit_settings(pointer, 0, entries, entries.count)
  }

  /// Returns the new stream's id, or nil if nghttp2 opens none.
  func submit(request: borrowing HeaderList, hasBody: Bool, slot: Int) -> Int32? {
    let id = Self.withDataProvider(if: hasBody) {
      nghttp2_submit_request(pointer, nil, request.entries, request.count, $0, Self.userData(for: slot))
    }
    return id > 0 ? id : nil
  }

  /// Returns the promised stream's id, or nil if nghttp2 opens none.
  func submit(promise: borrowing HeaderList, on id: Int32) -> Int32? {
    let promised = nghttp2_submit_push_promise(pointer, 0, id, promise.entries, promise.count, nil)
    return promised > 0 ? promised : nil
  }

  func submit(interim: borrowing HeaderList, on id: Int32) {
    nghttp2_submit_headers(pointer, 0, id, nil, interim.entries, interim.count, nil)
  }

  func submit(response: borrowing HeaderList, hasBody: Bool, on id: Int32) {
    _ = Self.withDataProvider(if: hasBody) {
      nghttp2_submit_response(pointer, id, response.entries, response.count, $0)
    }
  }

  func submit(trailers: borrowing HeaderList, on id: Int32) {
    nghttp2_submit_trailer(pointer, id, trailers.entries, trailers.count)
  }

  func reset(_ id: Int32, with code: nghttp2_error_code) {
    nghttp2_submit_rst_stream(pointer, 0, id, code.rawValue)
  }

  func ping() {
    nghttp2_submit_ping(pointer, 0, nil)
  }

  /// Sends a GOAWAY that refuses no stream yet.
  func announceGoAway() {
    nghttp2_submit_shutdown_notice(pointer)
  }

  func goAway() {
    nghttp2_submit_goaway(
      pointer, 0, nghttp2_session_get_last_proc_stream_id(pointer), NGHTTP2_NO_ERROR.rawValue, nil, 0)
  }

  /// Ends the connection with a GOAWAY, and ignores all further input.
  func terminate(with code: nghttp2_error_code) {
    nghttp2_session_terminate_session(pointer, code.rawValue)
  }

  func resumeSending(on id: Int32) {
    nghttp2_session_resume_data(pointer, id)
  }

  /// Sets a stream's receive window. Stream 0 is the connection.
  func setWindow(of id: Int32, to size: Int) {
    nghttp2_session_set_local_window_size(pointer, 0, id, Int32(clamping: size))
  }

  /// Lets the peer send that much again. Stream 0 is the connection.
  func credit(_ id: Int32, with count: Int) {
    if id == 0 {
      nghttp2_session_consume_connection(pointer, count)
    } else {
      nghttp2_session_consume_stream(pointer, id, count)
    }
  }

  /// Stores a stream's slot in the connection's table. nghttp2 never holds a pointer to a stream, so nothing can
  /// dangle.
  func setSlot(_ slot: Int, of id: Int32) {
    nghttp2_session_set_stream_user_data(pointer, id, Self.userData(for: slot))
  }

  func slot(of id: Int32) -> Int {
    Int(bitPattern: nghttp2_session_get_stream_user_data(pointer, id)) - 1
  }

  private static func userData(for slot: Int) -> UnsafeMutableRawPointer? {
    UnsafeMutableRawPointer(bitPattern: slot + 1)
  }

  private static func withDataProvider(if hasBody: Bool, _ submit: (UnsafePointer<nghttp2_data_provider>?) -> Int32)
    -> Int32
  {
    guard hasBody else { return submit(nil) }
    return withUnsafePointer(
      to: nghttp2_data_provider(source: nghttp2_data_source(), read_callback: describeData), submit)
  }
}
