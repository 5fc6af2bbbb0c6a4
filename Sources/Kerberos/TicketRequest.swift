import CGSSAPI

/// The messages that get a user one ticket. The caller carries them, so the library looks up no name and opens no
/// socket. A step may compute for a while, and must end before the next begins.
package final class TicketRequest: @unchecked Sendable {
  package enum Step: Sendable {
    case send([UInt8], realm: String)
    case done(UserTicket)
  }

  private let library: KRB5.Library
  private let problem: String
  private var options: UnsafeMutablePointer<krb5_get_init_creds_opt>?
  private var login: krb5_init_creds_context?
  private var cache: KRB5.MemoryCache?
  private var service: krb5_tkt_creds_context?

  package init(loggingIn user: Principal, password: String) throws(KerberosError) {
    library = try KRB5.Library(clockOffset: 0)
    problem = "cannot log in as \(user)"
    let name = try KRB5.Name(user, in: library)
    defer { withExtendedLifetime(name) {} }
    try check(krb5_get_init_creds_opt_alloc(library.context, &options))
    // Whoever poses as the KDC could otherwise ask for RC4, whose key is a plain hash of the password.
    krb5_get_init_creds_opt_set_etype_list(options, Self.ciphers.baseAddress, Int32(Self.ciphers.count))
    try check(krb5_init_creds_init(library.context, name.handle, nil, nil, 0, options, &login))
    try check(krb5_init_creds_set_password(library.context, login, password))
  }

  /// It follows the KDC's referrals to other realms.
  package init(for server: Principal, with ticket: UserTicket) throws(KerberosError) {
    library = try KRB5.Library(clockOffset: ticket.clockOffset)
    problem = "no ticket for \(server)"
    let name = try KRB5.Name(server, in: library)
    let credential = try KRB5.Credential(ticket.bytes, in: library)
    defer { withExtendedLifetime((name, credential)) {} }
    cache = try KRB5.MemoryCache(in: library)
    var wanted = krb5_creds()
    wanted.client = credential.handle?.pointee.client
    wanted.server = name.handle
    try check(krb5_cc_initialize(library.context, cache?.handle, wanted.client))
    try check(krb5_cc_store_cred(library.context, cache?.handle, credential.handle))
    try check(krb5_tkt_creds_init(library.context, cache?.handle, &wanted, 0, &service))
  }

  deinit {
    if let login { krb5_init_creds_free(library.context, login) }
    if let options { krb5_get_init_creds_opt_free(library.context, options) }
    if let service { krb5_tkt_creds_free(library.context, service) }
  }

  /// - Parameter reply: The KDC's to the last message, and empty at first.
  package func step(after reply: [UInt8]) throws(KerberosError) -> Step {
    var output = krb5_data()
    var realmName = krb5_data()
    var flags = UInt32(0)
    let code = KRB5.lending(reply) {
      login == nil
        ? krb5_tkt_creds_step(library.context, service, $0, &output, &realmName, &flags)
        : krb5_init_creds_step(library.context, login, $0, &output, &realmName, &flags)
    }
    let message = library.take(&output)
    let realm = library.take(&realmName)
    try check(code)
    return message.isEmpty ? .done(try ticket()) : .send(message, realm: String(decoding: realm, as: UTF8.self))
  }

  private func ticket() throws(KerberosError) -> UserTicket {
    var credential = krb5_creds()
    var bytes = UnsafeMutablePointer<krb5_data>?.none
    defer {
      krb5_free_cred_contents(library.context, &credential)
      krb5_free_data(library.context, bytes)
    }
    try check(
      login == nil
        ? krb5_tkt_creds_get_creds(library.context, service, &credential)
        : krb5_init_creds_get_creds(library.context, login, &credential))
    try check(krb5_marshal_credentials(library.context, &credential, &bytes))
    return UserTicket(
      bytes: Array(UnsafeRawBufferPointer(start: bytes?.pointee.data, count: Int(bytes?.pointee.length ?? 0))),
      expiry: Int(UInt32(bitPattern: credential.times.endtime)) - library.clockOffset, clockOffset: library.clockOffset)
  }

  private func check(_ code: krb5_error_code) throws(KerberosError) {
    try library.check(code, problem)
  }

  /// The library keeps the pointer.
  private nonisolated(unsafe) static let ciphers: UnsafeMutableBufferPointer<krb5_enctype> = {
    let list = UnsafeMutableBufferPointer<krb5_enctype>.allocate(capacity: 4)
    _ = list.initialize(from: [
      ENCTYPE_AES256_CTS_HMAC_SHA1_96, ENCTYPE_AES128_CTS_HMAC_SHA1_96, ENCTYPE_AES256_CTS_HMAC_SHA384_192,
      ENCTYPE_AES128_CTS_HMAC_SHA256_128,
    ])
    return list
  }()
}
