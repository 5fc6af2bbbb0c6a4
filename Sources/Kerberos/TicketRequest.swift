import CGSSAPI

/// The exchange with KDCs that gets a user one ticket. The caller sends and receives the messages, so the library looks
/// up no name and opens no socket. A step may compute for a while, and must end before the next begins.
package final class TicketRequest: @unchecked Sendable {
  /// The caller's next action: send a message to a realm's KDC, or take the ticket.
  package enum Step: Sendable {
    case send([UInt8], realm: String)
    case done(UserTicket)
  }

  private let context: KRB5.Context
  private let errorPrefix: String
  private var options: UnsafeMutablePointer<krb5_get_init_creds_opt>?
  private var asExchange: krb5_init_creds_context?
  private var cache: KRB5.MemoryCache?
  private var tgsExchange: krb5_tkt_creds_context?

  /// Starts an AS exchange, which gets a ticket-granting ticket with a password.
  package init(loggingIn user: Principal, password: String) throws(KerberosError) {
    context = try KRB5.Context(clockOffset: 0)
    errorPrefix = "cannot log in as \(user)"
    let name = try KRB5.Name(user, in: context)
    defer { withExtendedLifetime(name) {} }
    try check(krb5_get_init_creds_opt_alloc(context.handle, &options))
    // Whoever poses as the KDC could otherwise ask for RC4, whose key is a plain hash of the password.
    krb5_get_init_creds_opt_set_etype_list(options, Self.encryptionTypes.baseAddress, Int32(Self.encryptionTypes.count))
    try check(krb5_init_creds_init(context.handle, name.handle, nil, nil, 0, options, &asExchange))
    try check(krb5_init_creds_set_password(context.handle, asExchange, password))
  }

  /// Starts a TGS exchange, which gets a ticket for a service. It follows the KDC's referrals to other realms.
  package init(for server: Principal, with ticket: UserTicket) throws(KerberosError) {
    context = try KRB5.Context(clockOffset: ticket.clockOffset)
    errorPrefix = "no ticket for \(server)"
    let name = try KRB5.Name(server, in: context)
    let credential = try KRB5.Credential(ticket.bytes, in: context)
    defer { withExtendedLifetime((name, credential)) {} }
    cache = try KRB5.MemoryCache(in: context)
    var wanted = krb5_creds()
    wanted.client = credential.handle?.pointee.client
    wanted.server = name.handle
    try check(krb5_cc_initialize(context.handle, cache?.handle, wanted.client))
    try check(krb5_cc_store_cred(context.handle, cache?.handle, credential.handle))
    try check(krb5_tkt_creds_init(context.handle, cache?.handle, &wanted, 0, &tgsExchange))
  }

  deinit {
    if let asExchange { krb5_init_creds_free(context.handle, asExchange) }
    if let options { krb5_get_init_creds_opt_free(context.handle, options) }
    if let tgsExchange { krb5_tkt_creds_free(context.handle, tgsExchange) }
  }

  /// Advances the exchange.
  /// - Parameter reply: The KDC's to the last message, and empty at first.
  package func step(after reply: [UInt8]) throws(KerberosError) -> Step {
    var output = krb5_data()
    var realmName = krb5_data()
    var flags: UInt32 = 0
    let code = KRB5.withData(reply) {
      asExchange == nil
        ? krb5_tkt_creds_step(context.handle, tgsExchange, $0, &output, &realmName, &flags)
        : krb5_init_creds_step(context.handle, asExchange, $0, &output, &realmName, &flags)
    }
    let message = context.consume(&output)
    let realm = context.consume(&realmName)
    try check(code)
    return message.isEmpty ? .done(try ticket()) : .send(message, realm: String(decoding: realm, as: UTF8.self))
  }

  private func ticket() throws(KerberosError) -> UserTicket {
    var credential = krb5_creds()
    var bytes: UnsafeMutablePointer<krb5_data>?
    defer {
      krb5_free_cred_contents(context.handle, &credential)
      krb5_free_data(context.handle, bytes)
    }
    try check(
      asExchange == nil
        ? krb5_tkt_creds_get_creds(context.handle, tgsExchange, &credential)
        : krb5_init_creds_get_creds(context.handle, asExchange, &credential))
    try check(krb5_marshal_credentials(context.handle, &credential, &bytes))
    return UserTicket(
      bytes: Array(UnsafeRawBufferPointer(start: bytes?.pointee.data, count: Int(bytes?.pointee.length ?? 0))),
      expiry: Int(UInt32(bitPattern: credential.times.endtime)) - context.clockOffset, clockOffset: context.clockOffset)
  }

  private func check(_ code: krb5_error_code) throws(KerberosError) {
    try context.check(code, errorPrefix)
  }

  /// The encryption types that a login offers. They are never freed, since the library keeps the pointer.
  private nonisolated(unsafe) static let encryptionTypes: UnsafeMutableBufferPointer<krb5_enctype> = {
    let list = UnsafeMutableBufferPointer<krb5_enctype>.allocate(capacity: 4)
    _ = list.initialize(from: [
      ENCTYPE_AES256_CTS_HMAC_SHA1_96, ENCTYPE_AES128_CTS_HMAC_SHA1_96, ENCTYPE_AES256_CTS_HMAC_SHA384_192,
      ENCTYPE_AES128_CTS_HMAC_SHA256_128,
    ])
    return list
  }()
}
