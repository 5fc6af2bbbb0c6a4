import CGSSAPI
import Glibc

/// The doorway to MIT's libkrb5, for what GSSAPI has no call for. Each class owns one handle. Those of one `Library`
/// must be used by one thread at a time.
enum KRB5 {
  final class Library {
    private(set) var context: krb5_context?

    /// With the machine's krb5.conf.
    init() throws(KerberosError) {
      try check(krb5_init_context(&context), "cannot read krb5.conf")
    }

    /// With the library's defaults, whatever the machine's krb5.conf says.
    /// - Parameter clockOffset: The seconds by which the KDC's clock is ahead.
    init(clockOffset: Int) throws(KerberosError) {
      var profile: profile_t?
      try check(krb5_error_code(truncatingIfNeeded: profile_init(nil, &profile)), "cannot start Kerberos")
      defer { profile_release(profile) }
      try check(krb5_init_context_profile(profile, 0, &context), "cannot start Kerberos")
      let now = krb5_timestamp(truncatingIfNeeded: time(nil) &+ clockOffset)
      try check(krb5_set_real_time(context, now, -1), "cannot set the clock")
    }

    deinit {
      if let context { krb5_free_context(context) }
    }

    /// As it was given, or as a login has found it.
    var clockOffset: Int {
      var seconds = krb5_timestamp(0)
      var microseconds = krb5_int32(0)
      krb5_get_time_offsets(context, &seconds, &microseconds)
      return Int(seconds)
    }

    func findKey(of principal: Principal, inKeytab path: String) throws(KerberosError) {
      var keytab = krb5_keytab?.none
      var entry = krb5_keytab_entry()
      try check(krb5_kt_resolve(context, "FILE:\(path)", &keytab), "cannot open the keytab")
      defer { krb5_kt_close(context, keytab) }
      let name = try Name(principal, in: self)
      defer { withExtendedLifetime(name) {} }
      try check(krb5_kt_get_entry(context, keytab, name.handle, 0, 0, &entry), "it has no key of \(principal)")
      krb5_free_keytab_entry_contents(context, &entry)
    }

    /// Frees the library's copy.
    func take(_ data: inout krb5_data) -> [UInt8] {
      defer { krb5_free_data_contents(context, &data) }
      return Array(UnsafeRawBufferPointer(start: data.data, count: Int(data.length)))
    }

    func check(_ code: krb5_error_code, _ problem: @autoclosure () -> String) throws(KerberosError) {
      guard code != 0 else { return }
      let message = krb5_get_error_message(context, code)
      defer { krb5_free_error_message(context, message) }
      var error = KerberosError(
        KRB5.kind(of: code), "\(problem()): \(message.map { String(cString: $0) } ?? "error \(code)")")
      error.isOfUnknownService = Int(code) == KRB5KDC_ERR_S_PRINCIPAL_UNKNOWN
      throw error
    }
  }

  /// Taken as it is: unlike a host-based name, it is never looked up in DNS.
  final class Name {
    private(set) var handle: krb5_principal?
    private let library: Library

    init(_ principal: Principal, in library: Library) throws(KerberosError) {
      self.library = library
      try library.check(
        krb5_parse_name(library.context, principal.description, &handle), "cannot read the name \(principal)")
    }

    deinit {
      krb5_free_principal(library.context, handle)
    }
  }

  final class MemoryCache {
    private(set) var handle: krb5_ccache?
    private let library: Library

    init(in library: Library) throws(KerberosError) {
      self.library = library
      try library.check(krb5_cc_new_unique(library.context, "MEMORY", nil, &handle), "cannot make a ticket cache")
    }

    deinit {
      if let handle { krb5_cc_destroy(library.context, handle) }
    }

    var name: String { "MEMORY:\(String(cString: krb5_cc_get_name(library.context, handle)))" }
  }

  /// A ticket with its session key.
  final class Credential {
    private(set) var handle: UnsafeMutablePointer<krb5_creds>?
    private let library: Library

    init(_ bytes: [UInt8], in library: Library) throws(KerberosError) {
      self.library = library
      let code = KRB5.lending(bytes) { krb5_unmarshal_credentials(library.context, $0, &handle) }
      try library.check(code, "cannot read the ticket")
    }

    deinit {
      krb5_free_creds(library.context, handle)
    }

    /// An AP-REQ with the checksum of RFC 4121 §4.1.1, which hands on no credential.
    func request(channelBinding: [UInt8]?) throws(KerberosError) -> [UInt8] {
      let bindingHash = try channelBinding.map(hash(ofBinding:)) ?? [UInt8](repeating: 0, count: 16)
      let noFlags: [UInt8] = [0, 0, 0, 0]
      var state = krb5_auth_context?.none
      var output = krb5_data()
      try library.check(krb5_auth_con_init(library.context, &state), "cannot use the ticket")
      defer { krb5_auth_con_free(library.context, state) }
      krb5_auth_con_setflags(library.context, state, KRB5_AUTH_CONTEXT_DO_SEQUENCE)
      krb5_auth_con_set_req_cksumtype(library.context, state, 0x8003)
      let code = KRB5.lending([16, 0, 0, 0] + bindingHash + noFlags) {
        krb5_mk_req_extended(library.context, &state, AP_OPTS_USE_SUBKEY, $0, handle, &output)
      }
      try library.check(code, "cannot use the ticket")
      return library.take(&output)
    }

    /// RFC 4121 §4.1.1.2: the MD5 of two empty addresses and the binding, each after its length.
    private func hash(ofBinding binding: [UInt8]) throws(KerberosError) -> [UInt8] {
      let length = withUnsafeBytes(of: UInt32(binding.count).littleEndian, Array.init)
      var checksum = krb5_checksum()
      let code = KRB5.lending([UInt8](repeating: 0, count: 16) + length + binding) {
        krb5_c_make_checksum(library.context, CKSUMTYPE_RSA_MD5, nil, 0, $0, &checksum)
      }
      try library.check(code, "cannot bind the ticket to the connection")
      defer { krb5_free_checksum_contents(library.context, &checksum) }
      return Array(UnsafeBufferPointer(start: checksum.contents, count: Int(checksum.length)))
    }
  }

  static func lending<Value>(_ bytes: [UInt8], to body: (UnsafeMutablePointer<krb5_data>) -> Value) -> Value {
    var copy = bytes.map(CChar.init(bitPattern:))
    return copy.withUnsafeMutableBufferPointer { buffer in
      var data = krb5_data(magic: 0, length: UInt32(buffer.count), data: buffer.baseAddress)
      return body(&data)
    }
  }

  static func kind(of code: krb5_error_code) -> KerberosError.Kind {
    switch Int(code) {
    case KRB5_KDC_UNREACH, KRB5_REALM_UNKNOWN, KRB5_REALM_CANT_RESOLVE, KRB5KDC_ERR_SVC_UNAVAILABLE: .unavailable
    // What the library says of a reply that it can't read.
    case KRB5KRB_AP_ERR_MSG_TYPE, KRB5KRB_AP_ERR_BADVERSION: .failed
    // The library's first 128 codes are the protocol's own.
    case KRB5KDC_ERR_NONE..<KRB5KDC_ERR_NONE + 128: .refused
    default: .failed
    }
  }
}
