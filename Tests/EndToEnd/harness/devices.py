"""Devices that activate themselves, as an app would."""

import json
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from harness.gateway import Gateway

APP = "com.example.mail"
ENDPOINTS = "/.well-known/sallyport"


def authority(lab, name="device-ca"):
    return {"certificate": lab.pki.certificate(name), "key": lab.pki.key(name)}


def registry_gateway(lab, registry=None, **overrides):
    """Starts a gateway with a registry. All such gateways of one lab share a database."""
    settings = {"database": lab.database.url if lab.database else str(database_of(lab)), "ca": authority(lab)} | (
        registry or {}
    )
    return Gateway(lab, registry=settings, **overrides)


def database_of(lab):
    return lab.folder / "state/registry/sallyport.db"


def stored_bytes(lab):
    if lab.database:
        return lab.database.dump().encode()
    return b"".join(file.read_bytes() for file in database_of(lab).parent.iterdir())


def request_for(key, subject="CN=whatever", extensions=()):
    builder = x509.CertificateSigningRequestBuilder().subject_name(x509.Name.from_rfc4514_string(subject))
    for extension in extensions:
        builder = builder.add_extension(extension, critical=False)
    return builder.sign(key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM).decode()


def new_key():
    return ec.generate_private_key(ec.SECP256R1())


def issue_key(gateway, user="erin", groups=("staff",), **settings):
    return gateway.admin.api("POST", "access-keys", {"user": user, "groups": groups, **settings})


def call(client, method, name, body=None, headers=()):
    """Sends a request to one of the gateway's own endpoints, and leaves the response to be read."""
    origin = "https://localhost" if client.alpn == "h2" else ""
    content = body if isinstance(body, bytes) else b"" if body is None else json.dumps(body).encode()
    headers = [*headers] if origin else [("host", "localhost"), *headers]
    return client.send(method, f"{origin}{ENDPOINTS}/{name}", headers, content)


def try_activation(gateway, access_key, protocol="http/1.1", key=None, **changes):
    body = {"user": "erin", "accessKey": access_key, "app": APP, "appVersion": "1.0"}
    body["csr"] = request_for(key or new_key())
    return call(gateway.client(protocol, certificate=None), "POST", "activate", body | changes).whole_response()


class Device:
    """An activated device. Its certificate and key are in the lab's PKI under `name`.

    One user's devices that are made with the same `machineId` are on one machine.
    """

    def __init__(self, gateway, user="erin", groups=("staff",), **claims):
        self.gateway = gateway
        key = new_key()
        response = try_activation(gateway, issue_key(gateway, user, groups)["accessKey"], key=key, user=user, **claims)
        self._install(response, key)

    @classmethod
    def exported(cls, gateway, lifetime):
        """Returns a device that an administrator has enrolled, as `device export` does."""
        key = new_key()
        enrolment = {"user": "erin", "groups": ["staff"], "app": APP, "csr": request_for(key), "lifetime": lifetime}
        return cls.from_response(gateway, gateway.admin.request("POST", "/api/v1/devices", body=enrolment), key)

    @classmethod
    def from_response(cls, gateway, response, key):
        """Returns the device to which a response gives a certificate for `key`."""
        device = cls.__new__(cls)
        device.gateway = gateway
        device._install(response, key)
        return device

    @property
    def certificate(self):
        return x509.load_pem_x509_certificate(Path(self.gateway.lab.pki.certificate(self.name)).read_bytes())

    def client(self, protocol="h2"):
        return self.gateway.client(protocol, certificate=self.name)

    def tunnel(self, origin, protocol="h2"):
        return self.client(protocol).tunnel(origin.authority), origin.accept()

    def call(self, method, name, body=None):
        return call(self.client("http/1.1"), method, name, body).whole_response()

    def view(self, query=""):
        response = self.call("GET", f"configuration{query}")
        assert response.status == 200, response
        return json.loads(response.body)

    def watch(self, protocol="h2"):
        """Yields the device's configuration, and again after each change."""
        stream = call(self.client(protocol), "GET", "configuration", headers=[("accept", "text/event-stream")])
        assert stream.read_response().headers["content-type"] == "text/event-stream"
        while True:
            yield json.loads(stream.read_through(b"\n\n").removeprefix(b"event: configuration\ndata: "))

    def renew(self):
        key = new_key()
        self._install(self.call("POST", "renew", {"csr": request_for(key)}), key)

    def apply_action(self, action):
        return self.gateway.admin.api("POST", f"devices/{self.id}/{action}")

    def _install(self, response, key):
        assert response.status == 200, response
        answer = json.loads(response.body)
        pki = self.gateway.lab.pki
        self.id = answer["device"]
        self.name = f"device-{self.id}"
        Path(pki.certificate(self.name)).write_text(answer["certificate"])
        formats = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        Path(pki.key(self.name)).write_bytes(key.private_bytes(*formats))
