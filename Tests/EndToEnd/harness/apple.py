"""Apple's profiles and declarations: the keys that they may have, and a device that knows nothing but its profile."""

import plistlib
import ssl
import uuid
from pathlib import Path
from urllib.parse import urlsplit

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.serialization import pkcs12

from harness.clients import Http2Client
from harness.streams import SocketStream, TLSStream

# The keys that Sallyport may write, as Apple's device-management schemas have them. A key that ends in `!` is required.
# A value is a type, a set of the allowed values, a list of one shape, or the keys of a dictionary.
COMMON = {"PayloadType!": str, "PayloadIdentifier!": str, "PayloadUUID!": str, "PayloadVersion!": {1}}
COMMON |= {"PayloadDisplayName": str, "PayloadDescription": str}
MATCH = {"MatchDomains": [str], "ExcludedDomains": [str], "MatchFQDNs": [str], "ExcludedFQDNs": [str]}
SCEP = {"URL!": str, "Challenge": str, "Subject": [[[str]]], "Keysize": {1024, 2048, 4096}}
SCEP |= {"Key Type": {"RSA"}, "Key Usage": {0, 1, 4, 5}}
PAYLOADS = {
    "com.apple.security.root": {"PayloadContent!": bytes},
    "com.apple.security.pkcs12": {"PayloadContent!": bytes, "Password": str, "KeyIsExtractable": bool},
    "com.apple.security.scep": {"PayloadContent!": SCEP | {"KeyIsExtractable": bool}},
    "com.apple.relay.managed": {"Relays!": [{"HTTP2RelayURL": str, "PayloadCertificateUUID": str}], **MATCH},
}
ASSET = {"Reference!": {"DataURL!": str, "ContentType": str}, "Authentication": {"Type!": {"MDM", "None"}}}
DECLARATIONS = {
    "com.apple.activation.simple": {"StandardConfigurations!": [str]},
    "com.apple.asset.credential.certificate": ASSET,
    "com.apple.asset.credential.scep": ASSET,
    "com.apple.configuration.security.certificate": {"CredentialAssetReference!": str},
    "com.apple.configuration.network.relay": {
        "VisibleName!": str,
        "Relays!": [{"HTTP2RelayURL": str, "IdentityAssetReference": str}],
        **MATCH,
    },
}


def assert_shape(value, shape):
    if isinstance(shape, dict):
        shapes = {key.removesuffix("!"): inner for key, inner in shape.items()}
        assert {key[:-1] for key in shape if key.endswith("!")} <= value.keys() <= shapes.keys()
        for key, inner in value.items():
            assert_shape(inner, shapes[key])
    elif isinstance(shape, list):
        assert isinstance(value, list)
        for item in value:
            assert_shape(item, shape[0])
    elif isinstance(shape, set):
        assert value in shape
    else:
        assert type(value) is shape


def assert_is_declaration(declaration):
    keys = {"Type!": str, "Identifier!": str, "ServerToken!": str, "Payload!": DECLARATIONS[declaration["Type"]]}
    assert_shape(declaration, keys)
    assert max(len(declaration["Identifier"]), len(declaration["ServerToken"])) <= 64


def der_of(file):
    return ssl.PEM_cert_to_DER_cert("-----BEGIN" + Path(file).read_text().partition("-----BEGIN")[2])


def gateway_ca(lab):
    """Returns the part of `registry` that puts the gateway's CA into profiles."""
    return {"gateway_ca": lab.pki.certificate("gateway-ca")}


class Profile:
    """A parsed profile. Parsing fails unless it has only Apple's keys, and its relay names its identity."""

    def __init__(self, content):
        top = plistlib.loads(content, fmt=plistlib.FMT_XML)
        assert_shape(top, COMMON | {"PayloadType!": {"Configuration"}, "PayloadContent!": [dict]})
        self.identifier = top["PayloadIdentifier"]
        self._payloads = top["PayloadContent"]
        for payload in self._payloads:
            assert_shape(payload, COMMON | PAYLOADS[payload["PayloadType"]])
        everything = [top, *self._payloads]
        assert len({uuid.UUID(each["PayloadUUID"]) for each in everything}) == len(everything)
        assert len({each["PayloadIdentifier"] for each in everything}) == len(everything)

        self.roots = [root["PayloadContent"] for root in self._of_type("com.apple.security.root")]
        (self.relay,) = self._of_type("com.apple.relay.managed")
        (hop,) = self.relay["Relays"]
        self.url = hop["HTTP2RelayURL"]
        (self.identity,) = [each for each in self._payloads if each["PayloadUUID"] == hop["PayloadCertificateUUID"]]

    def relays(self, host):
        """Says whether a device sends this host to the relay, by the rules in Apple's schema."""

        def is_in(domains):
            return any(f".{host}".endswith(f".{domain}") for domain in self.relay.get(domains, []))

        if is_in("ExcludedDomains") or host in self.relay.get("ExcludedFQDNs", []):
            return False
        return is_in("MatchDomains") or not self.relay.get("MatchDomains")

    def _of_type(self, name):
        return [payload for payload in self._payloads if payload["PayloadType"] == name]


class AppleDevice(Http2Client):
    """A relay client whose address, CAs and identity all come from a profile."""

    def __init__(self, lab, profile, password=None):
        self.lab, self.port = lab, urlsplit(profile.url).port
        self._profile = profile
        password = password or profile.identity["Password"]
        key, certificate, _ = pkcs12.load_key_and_certificates(profile.identity["PayloadContent"], password.encode())
        self.id = certificate.subject.rfc4514_string().partition(",")[0].removeprefix("CN=")
        self._identity = lab.new_folder("keychain") / "identity.pem"
        pem = serialization.Encoding.PEM
        secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        self._identity.write_bytes(secret + certificate.public_bytes(pem))
        super().__init__(self, certificate=None)

    def trust(self):
        """Returns TLS settings that trust only the profile's CAs."""
        return ssl.create_default_context(cadata=b"".join(self._profile.roots))

    def dial(self, source="127.0.0.1"):
        context = self.trust()
        context.load_cert_chain(self._identity)
        context.set_alpn_protocols([self.alpn])
        transport = self.lab.own(SocketStream.dial(self.port, source))
        return TLSStream(transport, context, urlsplit(self._profile.url).hostname)

    def fetch(self, url):
        """Returns a page's body. As on a device, http:// goes through a tunnel too."""
        parts = urlsplit(url)
        assert self._profile.relays(parts.hostname)
        stream = self.tunnel(parts.netloc)
        if parts.scheme == "https":
            stream = TLSStream(stream, self.trust(), parts.hostname)
        stream.send(f"GET {parts.path} HTTP/1.1\r\nHost: {parts.netloc}\r\nConnection: close\r\n\r\n".encode())
        head, _, body = stream.read_until_closed().partition(b"\r\n\r\n")
        assert head.startswith(b"HTTP/1.1 200 "), head
        return body
