/// Certificates and revocation lists from the openssl command, so that our readers meet files that we didn't write.
extension Scratch {
  /// Writes NAME.pem, which signs itself, and NAME.key.
  package func makeCertificate(
    _ name: String, subject: String = "/CN=test", extensions: [String] = [], days: Int = 90
  ) throws {
    let added = extensions.map { "-addext '\($0)'" }.joined(separator: " ")
    try run(
      """
      openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -utf8 -days \(days) -subj '\(subject)' \
      \(added) -keyout \(name).key -out \(name).pem
      """)
  }

  /// Writes NAME.crl for the authority NAME.pem. `nextUpdate` reads like 20300101000000Z.
  package func makeRevocationList(_ name: String, nextUpdate: String) throws {
    try write("index", "")
    try write("ca.conf", "[ca]\ndefault_ca = own\n[own]\ndatabase = index\ndefault_md = sha256\n")
    try run(
      """
      openssl ca -config ca.conf -gencrl -cert \(name).pem -keyfile \(name).key -out \(name).crl \
      -crl_lastupdate 20000101000000Z -crl_nextupdate \(nextUpdate)
      """)
  }
}
