import CGSSAPI
import Glibc

/// The wrapper around MIT's libkrb5, for what GSSAPI has no call for. Each class owns one handle. The objects of one
/// `Context` must be used by one thread at a time.
enum KRB5 {
  /// A `krb5_context`.
  final class Context {
    private(set) var handle: krb5_context?

    /// Creates a context with the machine's krb5.conf.
    init() throws(KerberosError) {
      try check(krb5_init_context(&handle), "cannot read krb5.conf")
    }

    /// Creates a context with the library's defaults, whatever the machine's krb5.conf says.
    /// - Parameter clockOffset: The seconds by which the KDC's clock is ahead.
    init(clockOffset: Int) throws(KerberosError) {
      var profile: profile_t?
      try check(krb5_error_code(truncatingIfNeeded: profile_init(nil, &profile)), "cannot start Kerberos")
      defer { profile_release(profile) }
      try check(krb5_init_context_profile(profile, 0, &handle), "cannot start Kerberos")
      let now = krb5_timestamp(truncatingIfNeeded: time(nil) &+ clockOffset)
      try check(krb5_set_real_time(handle, now, -1), "cannot set the clock")
    }

    deinit {
      if let handle { krb5_free_context(handle) }
    }

    /// The seconds by which the KDC's clock is ahead, as given to the initialiser or as a login has found.
    var clockOffset: Int {
      var seconds: krb5_timestamp = 0
      var microseconds: krb5_int32 = 0
      krb5_get_time_offsets(handle, &seconds, &microseconds)
      return Int(seconds)
    }

    func findKey(of principal: Principal, inKeytab path: String) throws(KerberosError) {
      var keytab: krb5_keytab?
      var entry = krb5_keytab_entry()
      try check(krb5_kt_resolve(handle, "FILE:\(path)", &keytab), "cannot open the keytab")
      defer { krb5_kt_close(handle, keytab) }
      let name = try Name(principal, in: self)
      defer { withExtendedLifetime(name) {} }
      try check(krb5_kt_get_entry(handle, keytab, name.handle, 0, 0, &entry), "it has no key of \(principal)")
      krb5_free_keytab_entry_contents(handle, &entry)
    }

    /// Returns the data's bytes, and frees the library's copy.
    func consume(_ data: inout krb5_data) -> [UInt8] {
      defer { krb5_free_data_contents(handle, &data) }
      return Array(UnsafeRawBufferPointer(start: data.data, count: Int(data.length)))
    }

    func check(_ code: krb5_error_code, _ problem: @autoclosure () -> String) throws(KerberosError) {
      guard code != 0 else { return }
      let message = krb5_get_error_message(handle, code)
      defer { krb5_free_error_message(handle, message) }
      var error = KerberosError(
        KRB5.kind(of: code), "\(problem()): \(message.map { String(cString: $0) } ?? "error \(code)")")
      error.isUnknownService = Int(code) == KRB5KDC_ERR_S_PRINCIPAL_UNKNOWN
      throw error
    }
  }

  /// A `krb5_principal`, parsed as it is written. Unlike a host-based name, it is never looked up in DNS.
  final class Name {
    private(set) var handle: krb5_principal?
    private let context: Context

    init(_ principal: Principal, in context: Context) throws(KerberosError) {
      self.context = context
      try context.check(
        krb5_parse_name(context.handle, principal.description, &handle), "cannot read the name \(principal)")
    }

    deinit {
      krb5_free_principal(context.handle, handle)
    }
  }

  /// A credential cache in this process's memory.
  final class MemoryCache {
    private(set) var handle: krb5_ccache?
    private let context: Context

    init(in context: Context) throws(KerberosError) {
      self.context = context
      try context.check(krb5_cc_new_unique(context.handle, "MEMORY", nil, &handle), "cannot make a ticket cache")
    }

    deinit {
      if let handle { krb5_cc_destroy(context.handle, handle) }
    }

    var name: String { "MEMORY:\(String(cString: krb5_cc_get_name(context.handle, handle)))" }
  }

  /// A ticket with its session key.
  final class Credential {
    private(set) var handle: UnsafeMutablePointer<krb5_creds>?
    private let context: Context

    init(_ bytes: [UInt8], in context: Context) throws(KerberosError) {
      self.context = context
      let code = KRB5.withData(bytes) { krb5_unmarshal_credentials(context.handle, $0, &handle) }
      try context.check(code, "cannot read the ticket")
    }

    deinit {
      krb5_free_creds(context.handle, handle)
    }

    /// Returns an AP-REQ with the checksum of RFC 4121 §4.1.1, which delegates no credential.
    func apRequest(channelBinding: [UInt8]?) throws(KerberosError) -> [UInt8] {
      let bindingHash = try channelBinding.map(hash(ofBinding:)) ?? [UInt8](repeating: 0, count: 16)
      let noFlags: [UInt8] = [0, 0, 0, 0]
      var state: krb5_auth_context?
      var output = krb5_data()
      try context.check(krb5_auth_con_init(context.handle, &state), "cannot use the ticket")
      defer { krb5_auth_con_free(context.handle, state) }
      krb5_auth_con_setflags(context.handle, state, KRB5_AUTH_CONTEXT_DO_SEQUENCE)
      krb5_auth_con_set_req_cksumtype(context.handle, state, 0x8003)
      let code = KRB5.withData([16, 0, 0, 0] + bindingHash + noFlags) {
        krb5_mk_req_extended(context.handle, &state, AP_OPTS_USE_SUBKEY, $0, handle, &output)
      }
      try context.check(code, "cannot use the ticket")
      return context.consume(&output)
    }

    /// Hashes a channel binding: the MD5 of two empty addresses and the binding, each after its length (RFC 4121
    /// §4.1.1.2).
    private func hash(ofBinding binding: [UInt8]) throws(KerberosError) -> [UInt8] {
      let length = withUnsafeBytes(of: UInt32(binding.count).littleEndian, Array.init)
      var checksum = krb5_checksum()
      let code = KRB5.withData([UInt8](repeating: 0, count: 16) + length + binding) {
        krb5_c_make_checksum(context.handle, CKSUMTYPE_RSA_MD5, nil, 0, $0, &checksum)
      }
      try context.check(code, "cannot bind the ticket to the connection")
      defer { krb5_free_checksum_contents(context.handle, &checksum) }
      return Array(UnsafeBufferPointer(start: checksum.contents, count: Int(checksum.length)))
    }
  }

  static func withData<Value>(_ bytes: [UInt8], _ body: (UnsafeMutablePointer<krb5_data>) -> Value) -> Value {
    var copy = bytes.map(CChar.init(bitPattern:))
    return copy.withUnsafeMutableBufferPointer { buffer in
      var data = krb5_data(magic: 0, length: UInt32(buffer.count), data: buffer.baseAddress)
      return body(&data)
    }
  }

  static func kind(of code: krb5_error_code) -> KerberosError.Kind {
    switch Int(code) {
    case KRB5_KDC_UNREACH, KRB5_REALM_UNKNOWN, KRB5_REALM_CANT_RESOLVE, KRB5KDC_ERR_SVC_UNAVAILABLE: .unavailable
    // The library gives these for a reply that it can't read.
    case KRB5KRB_AP_ERR_MSG_TYPE, KRB5KRB_AP_ERR_BADVERSION: .failed
    // The library's first 128 codes are the protocol's own.
    case KRB5KDC_ERR_NONE..<KRB5KDC_ERR_NONE + 128: .refused
    default: .failed
    }
  }
}
