"""A TLS wrapper for clients that speak only plaintext to a proxy."""

from harness.processes import Process


class Forwarder:
    """A socat process that forwards a local port to the gateway, adding TLS and any client certificate."""

    def __init__(self, gateway, certificate="alice"):
        lab = gateway.lab
        pki = gateway.lab.pki
        self.port = lab.reserve_port()
        self.url = f"http://127.0.0.1:{self.port}"
        near = f"TCP-LISTEN:{self.port},bind=127.0.0.1,reuseaddr,fork,nodelay"
        identity = f",cert={pki.certificate(certificate)},key={pki.key(certificate)}" if certificate else ""
        far = f"OPENSSL:{gateway.address},cafile={pki.certificate('gateway-ca')}{identity},nodelay"
        Process(lab, "socat", near, far).wait_for_port(self.port)
