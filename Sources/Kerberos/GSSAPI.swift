import CGSSAPI
import Glibc

/// The wrapper around MIT's GSSAPI. Each class owns one handle. Any call may read files, and wait for a KDC.
enum GSSAPI {
  /// A `gss_name_t`.
  final class Name {
    fileprivate var handle: gss_name_t?

    /// Imports a principal as it is written. Unlike a host-based name, it is never looked up in DNS.
    init(_ principal: Principal) throws(KerberosError) {
      var minor: OM_uint32 = 0
      let type = principal.isEnterpriseName ? GSS_KRB5_NT_ENTERPRISE_NAME : GSS_KRB5_NT_PRINCIPAL_NAME
      let major = withBuffer(Array(principal.description.utf8)) { gss_import_name(&minor, $0, type, &handle) }
      try check(major, minor, "cannot read the name \(principal)")
    }

    /// Creates an empty name for the library to fill in.
    fileprivate init() {}

    deinit {
      var minor: OM_uint32 = 0
      gss_release_name(&minor, &handle)
    }

    var realm: String? {
      var minor: OM_uint32 = 0
      var text = gss_buffer_desc()
      gss_display_name(&minor, handle, &text, nil)
      return String(decoding: consume(&text), as: UTF8.self).parts(separatedBy: "@").last
    }

    /// Returns an attribute of the name, or nil unless the ticket has it with a valid signature.
    func attribute(_ name: String) -> [UInt8]? {
      var minor: OM_uint32 = 0
      var value = gss_buffer_desc()
      var isAuthenticated: Int32 = 0
      var isComplete: Int32 = 0
      var more: Int32 = -1
      let major = withBuffer(Array(name.utf8)) { name in
        gss_get_name_attribute(&minor, handle, name, &isAuthenticated, &isComplete, &value, nil, &more)
      }
      let bytes = consume(&value)
      return major == GSS_S_COMPLETE && isAuthenticated != 0 ? bytes : nil
    }
  }

  /// A `gss_cred_id_t`. The library locks a credential for the length of each call, a wait for the KDC included.
  final class Credential: @unchecked Sendable {
    /// The lifetime in seconds, counted from when it was made.
    private(set) var lifetime: OM_uint32 = 0
    private var handle: gss_cred_id_t?
    private var cache: KRB5.MemoryCache?

    /// Logs in, and keeps the ticket apart from every cache of the machine's.
    init(of principal: Principal, keytab: String) throws(KerberosError) {
      let cache = try KRB5.MemoryCache(in: KRB5.Context())
      self.cache = cache
      try acquire(
        for: principal, usage: GSS_C_INITIATE, from: ["client_keytab", "FILE:\(keytab)", "ccache", cache.name])
    }

    /// Acquires an acceptor's credential, which decrypts tickets that are meant for the principal. It never sees a
    /// peer's token, so it needs no replay cache.
    init(acceptingAs principal: Principal, keytab: String) throws(KerberosError) {
      try acquire(for: principal, usage: GSS_C_ACCEPT, from: ["keytab", "FILE:\(keytab)", "rcache", "none:"])
    }

    /// Acquires a credential in a user's name, by S4U2Self.
    init(of user: Principal, impersonatedBy impersonator: Credential) throws(KerberosError) {
      let name = try Name(user)
      var minor: OM_uint32 = 0
      let major = gss_acquire_cred_impersonate_name(
        &minor, impersonator.handle, name.handle, .max, gss_mech_set_krb5, GSS_C_INITIATE, &handle, nil, &lifetime)
      withExtendedLifetime((name, impersonator)) {}
      try check(major, minor, "no ticket in the name of \(user)")
    }

    deinit {
      var minor: OM_uint32 = 0
      gss_release_cred(&minor, &handle)
    }

    /// Returns a token with a new authenticator, with the seconds that its ticket has left. The first call for a
    /// service asks the KDC, by S4U2Proxy if the credential is impersonated. The server is given no credential to pass
    /// on.
    func token(for service: Principal, channelBinding: [UInt8]?) throws(KerberosError) -> (
      bytes: [UInt8], lifetime: Int
    ) {
      let name = try Name(service)
      var context: gss_ctx_id_t?
      var output = gss_buffer_desc()
      var minor: OM_uint32 = 0
      var lifetime: OM_uint32 = 0
      defer {
        gss_release_buffer(&minor, &output)
        gss_delete_sec_context(&minor, &context, nil)
        withExtendedLifetime((self, name)) {}
      }
      let major = withBindings(channelBinding) { bindings in
        gss_init_sec_context(
          &minor, handle, &context, name.handle, gss_mech_krb5, 0, 0, bindings, nil, nil, &output, nil, &lifetime)
      }
      try check(major, minor, "no ticket for \(service)")
      return (Array(UnsafeRawBufferPointer(start: output.value, count: output.length)), Int(lifetime))
    }

    /// Accepts a token as a server would, and returns the name of its client.
    func client(of token: [UInt8]) throws(KerberosError) -> Name {
      let client = Name()
      var minor: OM_uint32 = 0
      var context: gss_ctx_id_t?
      var output = gss_buffer_desc()
      defer {
        gss_release_buffer(&minor, &output)
        gss_delete_sec_context(&minor, &context, nil)
        withExtendedLifetime(self) {}
      }
      let major = withBuffer(token) { token in
        gss_accept_sec_context(&minor, &context, handle, token, nil, &client.handle, nil, &output, nil, nil, nil)
      }
      try check(major, minor, "cannot open a ticket with the keytab", refusalIs: .failed)
      return client
    }

    /// - Parameter store: Two keys, each followed by its value.
    private func acquire(for principal: Principal, usage: gss_cred_usage_t, from store: [String]) throws(KerberosError)
    {
      let name = try Name(principal)
      let texts = store.map { (text: String) in strdup(text) }
      defer { for text in texts { free(text) } }
      var elements = [0, 2].map { gss_key_value_element_desc(key: texts[$0], value: texts[$0 + 1]) }
      var minor: OM_uint32 = 0
      let major = elements.withUnsafeMutableBufferPointer { elements in
        var store = gss_key_value_set_desc(count: OM_uint32(elements.count), elements: elements.baseAddress)
        return gss_acquire_cred_from(
          &minor, name.handle, .max, gss_mech_set_krb5, usage, &store, &handle, nil, &lifetime)
      }
      withExtendedLifetime(name) {}
      try check(major, minor, "cannot log in as \(principal)", refusalIs: .failed)
    }
  }

  private static func withBuffer<Result>(_ bytes: [UInt8], _ body: (gss_buffer_t) -> Result) -> Result {
    var copy = bytes
    return copy.withUnsafeMutableBytes { bytes in
      var buffer = gss_buffer_desc(length: bytes.count, value: bytes.baseAddress)
      return body(&buffer)
    }
  }

  /// Returns the buffer's bytes, and frees the library's copy.
  private static func consume(_ buffer: inout gss_buffer_desc) -> [UInt8] {
    var minor: OM_uint32 = 0
    defer { gss_release_buffer(&minor, &buffer) }
    return Array(UnsafeRawBufferPointer(start: buffer.value, count: buffer.length))
  }

  private static func withBindings<Result>(_ data: [UInt8]?, _ body: (gss_channel_bindings_t?) -> Result) -> Result {
    guard var data else { return body(nil) }
    return data.withUnsafeMutableBytes { data in
      var bindings = gss_channel_bindings_struct()
      bindings.application_data = gss_buffer_desc(length: data.count, value: data.baseAddress)
      return withUnsafeMutablePointer(to: &bindings, body)
    }
  }

  private static func check(
    _ major: OM_uint32, _ minor: OM_uint32, _ problem: @autoclosure () -> String,
    refusalIs refusal: KerberosError.Kind = .refused
  ) throws(KerberosError) {
    guard major != GSS_S_COMPLETE else { return }
    let reason = minor == 0 ? message(for: major, type: GSS_C_GSS_CODE) : message(for: minor, type: GSS_C_MECH_CODE)
    let kind = KRB5.kind(of: Int32(bitPattern: minor))
    var error = KerberosError(kind == .refused ? refusal : kind, "\(problem()): \(reason)")
    error.isUnknownClient = Int(Int32(bitPattern: minor)) == KRB5KDC_ERR_C_PRINCIPAL_UNKNOWN
    throw error
  }

  private static func message(for status: OM_uint32, type: Int32) -> String {
    var minor: OM_uint32 = 0
    var position: OM_uint32 = 0
    var text = gss_buffer_desc()
    gss_display_status(&minor, status, type, gss_mech_krb5, &position, &text)
    return String(decoding: consume(&text), as: UTF8.self)
  }
}
