"""Assertions that many scenarios share."""

from datetime import datetime

from harness.hellos import is_one_fatal_alert

# The status and the Proxy-Status error of each outcome.
REFUSALS = {
    "bad_request": (400, "http_request_error"),
    "not_allowed": (403, "http_request_denied"),
    "plaintext_refused": (403, "http_request_denied"),
    "user_disabled": (403, "http_request_denied"),
    "not_entitled": (403, "http_request_denied"),
    "device_blocked": (403, "http_request_denied"),
    "device_locked": (403, "http_request_denied"),
    "device_wiped": (403, "http_request_denied"),
    "kerberos_refused": (403, "http_request_denied"),
    "revoked": (403, "http_request_denied"),
    "address_prohibited": (403, "destination_ip_prohibited"),
    "method_not_allowed": (405, "http_request_denied"),
    "unauthenticated": (407, "http_request_denied"),
    "request_timeout": (408, "http_request_error"),
    "misdirected": (421, "http_request_error"),
    "rate_limited": (429, "http_request_denied"),
    "head_too_large": (431, "http_request_error"),
    "connection_refused": (502, "connection_refused"),
    "connection_terminated": (502, "connection_terminated"),
    "dns_error": (502, "dns_error"),
    "http_protocol_error": (502, "http_protocol_error"),
    "http_response_incomplete": (502, "http_response_incomplete"),
    "parent_refused": (502, "destination_unavailable"),
    "sign_on_failed": (502, "proxy_internal_error"),
    "tls_certificate_error": (502, "tls_certificate_error"),
    "tls_protocol_blocked": (502, "tls_protocol_error"),
    "tls_protocol_error": (502, "tls_protocol_error"),
    "connection_limit_reached": (503, "connection_limit_reached"),
    "registry_unavailable": (503, "proxy_internal_error"),
    "kerberos_unavailable": (503, "proxy_internal_error"),
    "connection_timeout": (504, "connection_timeout"),
    "dns_timeout": (504, "dns_timeout"),
    "http_response_timeout": (504, "http_response_timeout"),
}


def assert_refused(gateway, response, outcome):
    """Checks a refusal on the wire and in the log, and returns its record."""
    status, error = REFUSALS[outcome]
    record = gateway.record_of(response)
    if outcome == "parent_refused" and (record["kind"] != "request" or "tunnelId" in record):
        # A relay client may take the usual error as leave to go direct.
        error = "connection_refused"
    assert response.headers.all("proxy-status") == [f'sallyport; error={error}; details="{outcome}"'], response
    assert response.status == status
    assert response.headers["content-type"].startswith("text/plain")
    (sentence,) = response.body.decode().splitlines()
    assert sentence.endswith(".")

    assert record["outcome"] == outcome
    assert last_attempt(record)["response"]["status"] == status
    return record


def assert_stopped_by_alert(gateway, tunnel, outcome):
    received = tunnel.read_until_closed()
    assert is_one_fatal_alert(received), received
    assert gateway.record()["outcome"] == outcome


def assert_revoked(gateway, tunnel, peer, cause):
    """Checks that a tunnel was closed as revoked. It must be the gateway's only record."""
    assert tunnel.read_until_closed() == peer.read_until_closed() == b""
    record = gateway.record()
    assert record["outcome"] == "revoked"
    assert cause in record["cause"]


def assert_delivered(sender, receiver, data):
    sender.send(data)
    assert receiver.read(len(data)) == data


def assert_carries_both_ways(tunnel, peer):
    assert_delivered(tunnel, peer, b"ping")
    assert_delivered(peer, tunnel, b"pong")


def assert_ends_cleanly(tunnel, peer):
    tunnel.finish()
    assert peer.read_to_end() == b""
    peer.finish()
    assert tunnel.read_to_end() == b""


def last_attempt(record):
    return record["transactionMetrics"][-1]


def parse_time(date):
    return datetime.strptime(date, "%Y-%m-%dT%H:%M:%S.%f%z")
