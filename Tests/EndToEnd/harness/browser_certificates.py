"""The NSS database from which Chromium and Firefox take their certificates."""

from harness.processes import run


class CertificateDatabase:
    """A new database in `folder`, without a password."""

    def __init__(self, folder):
        folder.mkdir(parents=True, exist_ok=True)
        self._folder = folder
        self._run("certutil", "-N", "--empty-password")

    def trust(self, *authorities):
        """Trusts the CAs in these files to vouch for servers."""
        for file in authorities:
            self._run("certutil", "-A", "-n", file, "-t", "C,,", "-i", file)

    def add_identity(self, pki, name):
        bundle = self._folder / f"{name}.p12"
        identity = ["-in", pki.certificate(name), "-inkey", pki.key(name)]
        run("openssl", "pkcs12", "-export", *identity, "-passout", "pass:", "-out", bundle).check_returncode()
        self.add_archive(bundle, "")

    def add_archive(self, file, password):
        self._run("pk12util", "-i", file, "-W", password)

    def _run(self, tool, *arguments):
        run(tool, "-d", f"sql:{self._folder}", *arguments).check_returncode()
