import SallyportConfiguration
import SallyportWire

extension InitialSetup {
  var configuration: String {
    """
    # yaml-language-server: $schema=./\(ConfigurationSchema.fileName)
    # Sallyport's configuration. Paths start at this file's folder. Run `sallyport check` after a change.

    # Where devices connect, over TLS. 127.0.0.1 serves this machine alone; 0.0.0.0 serves every IPv4 network.
    listen: "\(listen)"
    # The address at which devices and browsers reach `listen`. The portal is there.
    public_url: "\(publicURL)"

    tls:
      certificate: gateway.pem
      key: gateway.key

    # Who may connect. There is no anonymous access.
    clients:
      # A certificate's user is the e-mail address or UPN among its alternative names, else its CN. Its groups are its OUs.
      ca: ca.pem
      # crl: clients.crl
      tokens:
        # Entries from `sallyport token new USER --group \(Self.group)` go here.

    # Devices, which activate with a key from `sallyport access-key new USER`.
    registry:
      database: \(database.quoted)
      # It signs devices' certificates, and must be unrelated to clients.ca.
      ca: {certificate: device-ca.pem, key: device-ca.key}
      # What devices are told to trust for this gateway.
      gateway_ca: ca.pem
      # Lets an MDM enrol devices. docs/scep.md has the command that makes this RSA certificate.
      # scep: {certificate: scep.pem, key: scep.key}

    # Where people and their groups come from. Without this, `sallyport user add` and access keys make them.
    # directory:
    #   oidc: {issuer: "https://id.corp.example", client_id: sallyport, client_secret_file: oidc.secret}
    #   scim: {token_file: scim.token}

    # Who may activate which app. Without this, everybody may activate any. An entry opens no server.
    # apps:
    #   - id: com.example.mail
    #     allow: [group:\(Self.group)]
    #     versions: {minimum: "1.0"}
    #     config: {theme: dark}

    # Where application servers verify auth tokens and fetch the keys of assertions.
    # backend:
    #   listen: 127.0.0.1:17080

    # Groups beyond those that a credential carries.
    # groups:
    #   ops: [alice, bob@corp.example]

    # What may be reached, and by whom. All else is refused. The most specific host decides alone.
    servers:
      # For a first request. Replace it with your own servers.
      - host: 127.0.0.1
        ports: [\(Self.samplePort)]
        allow: [group:\(Self.group)]
      # - host: wiki.corp.example       # ports 80 and 443, unless `ports` is given
      #   allow: [everyone]
      #   terminate: true               # read its https:// requests; `sallyport termination-ca` makes the CA
      # - host: "*.dev.corp.example"    # a wildcard needs its quotes
      #   ports: [443, 8000-8099]
      #   allow: [group:ops, user:carol]
      #   except: [group:interns]       # wins over `allow`

    # Never reached, whatever `servers` says.
    # deny: [vault.corp.example, 10.9.0.0/16]

    # Connections to servers.
    upstream:
      # Add your intranet's CA, as in [system, intranet-ca.pem].
      ca: [system]
      # Refused inside tunnels too.
      blocked_protocols: [SSLv3, TLSv1.0, TLSv1.1]

    # /metrics, /healthz and /readyz are open to whoever reaches this address. /api/v1/ needs the token.
    admin:
      listen: 127.0.0.1:9090
      token_file: admin.token
      # Named ones, from `sallyport token new NAME --admin full`, go in a list under `tokens`.

    # One JSON line for each request or tunnel: stdout, none or a path.
    log:
      transactions: stdout
      # One JSON line for each administrative action. `sallyport restore` needs all of them since the backup.
      audit: \(auditLog.quoted)

    # timeouts: {connect: 10s, response: 60s, idle: 1h, drain: 30s}

    """
  }
}
