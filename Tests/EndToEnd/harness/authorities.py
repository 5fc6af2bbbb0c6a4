"""Certificate authorities with the extensions and revocation lists that companies' own have."""

import datetime
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID

DAY = datetime.timedelta(days=1)
UPN = x509.ObjectIdentifier("1.3.6.1.4.1.311.20.2.3")
CLIENT = ExtendedKeyUsageOID.CLIENT_AUTH
SERVER = ExtendedKeyUsageOID.SERVER_AUTH


def upn(name):
    return x509.OtherName(UPN, bytes([0x0C, len(name)]) + name.encode())


def permitted_names(*names):
    return x509.NameConstraints(list(names), None)


class IssuedCertificate:
    """A key and its certificate, saved in the lab's PKI under `name`. Without an issuer it is self-signed."""

    def __init__(self, lab, name, subject, issuer, extensions, days=90, since=-9):
        self.lab = lab
        self.name = name
        self.key = ec.generate_private_key(ec.SECP256R1())
        self.subject = x509.Name.from_rfc4514_string(subject)
        issuer = issuer or self
        now = datetime.datetime.now(datetime.UTC)
        builder = x509.CertificateBuilder(
            issuer.subject,
            self.subject,
            self.key.public_key(),
            x509.random_serial_number(),
            now + since * DAY,
            now + days * DAY,
        )
        for extension in extensions:
            builder = builder.add_extension(extension, critical=False)
        self.certificate = builder.sign(issuer.key, hashes.SHA256())
        self.file = lab.pki.certificate(name)
        Path(self.file).write_bytes(self.certificate.public_bytes(serialization.Encoding.PEM))
        formats = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        Path(lab.pki.key(name)).write_bytes(self.key.private_bytes(*formats))

    def followed_by(self, issuer):
        """Appends the issuer's certificate to this one's file, so that both are sent in a handshake."""
        with Path(self.file).open("a") as file:
            file.write(Path(issuer.file).read_text())
        return self


class Authority(IssuedCertificate):
    """A certificate authority that issues certificates and revocation lists."""

    def __init__(self, lab, name, issuer=None, extensions=(), path_length=None, days=90):
        super().__init__(lab, name, f"CN={name}", issuer, [x509.BasicConstraints(True, path_length), *extensions], days)

    def client(self, name, subject=None, names=()):
        extensions = [x509.ExtendedKeyUsage([CLIENT]), *([x509.SubjectAlternativeName(names)] if names else [])]
        return IssuedCertificate(self.lab, name, subject or f"CN={name},OU=staff", self, extensions)

    def server(self, name, host, **validity):
        extensions = [x509.ExtendedKeyUsage([SERVER]), x509.SubjectAlternativeName([x509.DNSName(host)])]
        return IssuedCertificate(self.lab, name, f"CN={host}", self, extensions, **validity)

    def crl(self, *revoked, number=1, base=None, released=(), extensions=(), days=30):
        """Writes a CRL and returns its path. With `base` it is a delta CRL, which lifts the holds on `released`."""
        now = datetime.datetime.now(datetime.UTC)
        builder = x509.CertificateRevocationListBuilder(self.subject, now - 9 * DAY, now + days * DAY)
        builder = builder.add_extension(x509.CRLNumber(number), critical=False)
        for extension in [*extensions, *([x509.DeltaCRLIndicator(base)] if base else [])]:
            builder = builder.add_extension(extension, critical=True)
        for each in [*revoked, *released]:
            reason = x509.ReasonFlags.remove_from_crl if each in released else x509.ReasonFlags.certificate_hold
            entry = x509.RevokedCertificateBuilder(each.certificate.serial_number, now - DAY)
            builder = builder.add_revoked_certificate(entry.add_extension(x509.CRLReason(reason), False).build())
        file = self.lab.new_folder("crl") / "list.crl"
        file.write_bytes(builder.sign(self.key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM))
        return str(file)


def is_admitted(gateway, origin, client):
    """Returns whether the client's certificate passes the handshake and its request succeeds."""
    try:
        return gateway.client("http/1.1", certificate=client.name).get(origin.url()).status == 200
    except OSError:
        return False
