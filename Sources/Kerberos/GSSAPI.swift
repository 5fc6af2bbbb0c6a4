import CGSSAPI
import Glibc

/// The doorway to MIT's GSSAPI. Each class owns one handle. Any call may read files, and wait for a KDC.
enum GSSAPI {
  final class Name {
    fileprivate var handle: gss_name_t?

    /// Taken as it is: unlike a host-based name, it is never looked up in DNS.
    init(_ principal: Principal) throws(KerberosError) {
      var (text, minor) = (Array(principal.description.utf8), OM_uint32(0))
      let major = text.withUnsafeMutableBytes { bytes in
        var buffer = gss_buffer_desc(length: bytes.count, value: bytes.baseAddress)
        let type = principal.isEnterpriseName ? GSS_KRB5_NT_ENTERPRISE_NAME : GSS_KRB5_NT_PRINCIPAL_NAME
        return gss_import_name(&minor, &buffer, type, &handle)
      }
      try check(major, minor, "cannot read the name \(principal)")
    }

    deinit {
      var minor: OM_uint32 = 0
      gss_release_name(&minor, &handle)
    }
  }

  /// The library locks a credential for the length of each call, a wait for the KDC included.
  final class Credential: @unchecked Sendable {
    /// In seconds from when it was made.
    private(set) var lifetime: OM_uint32 = 0
    private var handle: gss_cred_id_t?
    private var cache: KRB5.MemoryCache?

    /// Logs in, and keeps the ticket apart from every cache of the machine's.
    init(of principal: Principal, keytab: String) throws(KerberosError) {
      let (name, cache) = try (Name(principal), KRB5.MemoryCache(in: KRB5.Library()))
      self.cache = cache
      let texts = ["client_keytab", "FILE:\(keytab)", "ccache", cache.name].map { (text: String) in strdup(text) }
      defer { for text in texts { free(text) } }
      var elements = [0, 2].map { gss_key_value_element_desc(key: texts[$0], value: texts[$0 + 1]) }
      var minor: OM_uint32 = 0
      let major = elements.withUnsafeMutableBufferPointer { elements in
        var store = gss_key_value_set_desc(count: OM_uint32(elements.count), elements: elements.baseAddress)
        return gss_acquire_cred_from(
          &minor, name.handle, .max, gss_mech_set_krb5, GSS_C_INITIATE, &store, &handle, nil, &lifetime)
      }
      withExtendedLifetime(name) {}
      try check(major, minor, "cannot log in as \(principal)", refusalIs: .failed)
    }

    /// S4U2Self.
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

    /// A new authenticator, with the seconds that its ticket has left. The first call for a service asks the KDC, by
    /// S4U2Proxy if the credential is impersonated. The server is given no credential to pass on.
    func token(for service: Principal, channelBinding: [UInt8]?) throws(KerberosError) -> (
      bytes: [UInt8], lifetime: Int
    ) {
      let name = try Name(service)
      var (context, output) = (gss_ctx_id_t?.none, gss_buffer_desc())
      var (minor, lifetime) = (OM_uint32(0), OM_uint32(0))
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
    error.isOfUnknownClient = Int(Int32(bitPattern: minor)) == KRB5KDC_ERR_C_PRINCIPAL_UNKNOWN
    throw error
  }

  private static func message(for status: OM_uint32, type: Int32) -> String {
    var (minor, position, text) = (OM_uint32(0), OM_uint32(0), gss_buffer_desc())
    gss_display_status(&minor, status, type, gss_mech_krb5, &position, &text)
    defer { gss_release_buffer(&minor, &text) }
    return String(decoding: UnsafeRawBufferPointer(start: text.value, count: text.length), as: UTF8.self)
  }
}
