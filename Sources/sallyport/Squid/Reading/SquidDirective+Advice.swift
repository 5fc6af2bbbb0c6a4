/// What is known about the directives that an import does not carry over.
extension SquidDirective {
  /// The directives that have a say in whether a request is served.
  private static let accessDirectives: Set = [
    "acl", "http_access", "http_access2", "adapted_http_access", "miss_access", "http_reply_access", "always_direct",
    "never_direct", "cache_peer", "cache_peer_access", "cache_peer_domain", "url_rewrite_program", "redirect_program",
    "url_rewrite_access", "adaptation_access", "icap_access", "ssl_bump", "append_domain", "include",
  ]

  /// The key that does a directive's job.
  private static let counterparts = [
    "http_port": "listen", "https_port": "listen", "workers": "workers", "access_log": "log.transactions",
    "strip_query_terms": "log.queries", "connect_timeout": "timeouts.connect", "read_timeout": "timeouts.idle",
    "dns_timeout": "timeouts.dns", "shutdown_lifetime": "timeouts.drain", "tls_outgoing_options": "upstream",
    "request_header_max_size": "limits.head_size", "client_ip_max_connections": "limits.connections_per_address",
    "proxy_protocol_access": "proxy_protocol", "visible_hostname": "public_url", "cache_mgr": "portal.support",
    "delay_pools": "limits.bandwidth_per_identity", "delay_parameters": "limits.bandwidth_per_identity",
  ]

  private static let cacheDirectives: Set = [
    "cache", "cache_dir", "cache_mem", "cache_replacement_policy", "cache_store_log", "cache_swap_high",
    "cache_swap_low", "maximum_object_size", "maximum_object_size_in_memory", "memory_replacement_policy",
    "minimum_object_size", "refresh_pattern",
  ]

  static func affectsAccess(_ name: String) -> Bool {
    accessDirectives.contains(name)
  }

  /// Whether the name shows that a file is Squid's.
  static func isKnown(_ name: String) -> Bool {
    affectsAccess(name) || name == "auth_param" || counterparts[name] != nil || cacheDirectives.contains(name)
  }

  static func advice(for name: String) -> String {
    if name == "auth_param" { return "`clients` and `directory` say who the users are, and `everyone` is all of them" }
    if let key = counterparts[name] { return "set `\(key)` yourself" }
    return cacheDirectives.contains(name) ? "the gateway has no cache" : "the import has nothing for it"
  }
}
