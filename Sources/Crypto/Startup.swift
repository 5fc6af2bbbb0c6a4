import COpenSSL

/// An initialiser that turns off OpenSSL's cleanup at exit. OpenSSL frees its state when the process exits, while the
/// network thread may be in a handshake. Only the first call into it can forbid that, so the loader makes this one
/// before `main`.
@used @section(".init_array") private let keepOpenSSLAtExit: @convention(c) () -> Void = {
  OPENSSL_init_crypto(UInt64(OPENSSL_INIT_NO_ATEXIT), nil)
}
