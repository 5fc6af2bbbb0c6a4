"""The certificates that Certs/make-test-pki.sh makes, and TLS contexts over them."""

import ssl

from harness.processes import REPOSITORY, run


class PKI:
    def __init__(self, folder):
        self.folder = folder
        run(REPOSITORY / "Certs/make-test-pki.sh", folder).check_returncode()

    def certificate(self, name):
        return str(self.folder / f"{name}.pem")

    def key(self, name):
        return str(self.folder / f"{name}.key")

    def crl(self, authority):
        return str(self.folder / f"{authority}.crl")

    def client_context(self, authority, certificate=None, alpn=()):
        context = ssl.create_default_context(cafile=self.certificate(authority))
        context.set_alpn_protocols(alpn)
        if certificate:
            context.load_cert_chain(self.certificate(certificate), self.key(certificate))
        return context
