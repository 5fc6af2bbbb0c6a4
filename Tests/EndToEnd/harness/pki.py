"""The certificates that Certs/make-test-pki.sh makes, and TLS contexts over them."""

import copy
import shutil
import ssl
import time

from harness.processes import REPOSITORY, run


class PKI:
    """A folder of test CAs, certificates and keys, each known by a name."""

    def __init__(self, folder):
        self.folder = folder
        run(REPOSITORY / "Certs/make-test-pki.sh", folder).check_returncode()

    def copy_to(self, folder):
        """Returns a copy that one test may change."""
        other = copy.copy(self)
        other.folder = shutil.copytree(self.folder, folder, dirs_exist_ok=True)
        return other

    def call(self, function, *arguments):
        """Runs a function of Certs/authority.sh."""
        script = REPOSITORY / "Certs/authority.sh"
        run("bash", "-c", 'source "$0" && "$@"', script, function, *arguments, cwd=self.folder).check_returncode()

    def issue_client(self, name, authority="clients-ca", seconds=3600):
        """Issues a client certificate, and returns its expiry as a Unix time."""
        expiry = int(time.time()) + seconds
        end = time.strftime("%Y%m%d%H%M%SZ", time.gmtime(expiry))
        self.call("issue", authority, name, f"/OU=staff/CN={name}", "clientAuth", "", "-enddate", end)
        return expiry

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
