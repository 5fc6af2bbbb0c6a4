"""A Heimdal KDC, and a server that accepts its tickets through MIT's GSSAPI."""

import base64
import contextlib
import ctypes
import http.server
import itertools
import os
import signal
import ssl
import textwrap
import threading
from pathlib import Path
from unittest import mock

from cryptography import x509

from harness.origins import NAME, Origin
from harness.processes import Process, run

REALM = "CORP.TEST"
GATEWAY = f"sallyport@{REALM}"
USERS = ["alice", "carol", "erin", "tina"]
SERVICES = [f"HTTP/{NAME}", "HTTP/farm.test"]
UNLISTED_HOST = "vault.test"
BASIC_PATH = "/or-basic"
CHANNEL_BOUND = 0x800


def client_settings(realm, port):
    """Returns the part of krb5.conf that names a KDC on loopback and turns off DNS lookups."""
    settings = f"""
        [libdefaults]
            default_realm = {realm}
            forwardable = true
            dns_lookup_kdc = false
            dns_lookup_realm = false
            dns_uri_lookup = false
            dns_canonicalize_hostname = false
            rdns = false
            udp_preference_limit = 1
        [realms]
            {realm} = {{
                kdc = 127.0.0.1:{port}
            }}
    """
    # MIT's library skips an indented first section and all after it, and would then look for the KDC in DNS.
    return textwrap.dedent(settings)


class KDC:
    """A running Heimdal KDC, which lets the gateway act for any user towards SERVICES."""

    def __init__(self, lab, ticket_life="1h"):
        self._lab = lab
        self.port = lab.reserve_port()
        self._folder = lab.new_folder("realm")
        self._file = self._folder / "krb5.conf"
        settings = f"""
            [kdc]
                database = {{
                    dbname = {self._folder}/principals
                    mkey_file = {self._folder}/no-master-key
                    log_file = {self._folder}/changes
                }}
            [logging]
                kdc = STDERR
                default = STDERR
        """
        self._file.write_text(client_settings(REALM, self.port) + textwrap.dedent(settings))
        self.environment = {"KRB5_CONFIG": str(self._file)}
        self.keytab = self._folder / "gateway.keytab"
        self.server_keytab = self._folder / "server.keytab"
        self.settings = {
            "keytab": str(self.keytab),
            "principal": GATEWAY,
            "domains": {"corp.example": REALM, "ad.corp.example": REALM},
        }

        servers = [*SERVICES, f"HTTP/{UNLISTED_HOST}"]
        self.admin("init", "--realm-max-ticket-life=1d", "--realm-max-renewable-life=1d", REALM)
        self.add(GATEWAY, *USERS, "tina/admin", *servers)
        self.admin("modify", f"--max-ticket-life={ticket_life}", servers[0])
        targets = [f"--constrained-delegation={service}@{REALM}" for service in SERVICES]
        self.admin("modify", "--attributes=+trusted-for-delegation", *targets, GATEWAY)
        self.admin("ext_keytab", f"--keytab={self.keytab}", GATEWAY)
        self.admin("ext_keytab", f"--keytab={self.server_keytab}", *servers)
        self.start()

    @property
    def delegations(self):
        """The number of S4U2Proxy requests that it has granted or refused."""
        return sum("TGS-REQ" in line and " for HTTP/" in line for line in self._process.output.splitlines())

    @property
    def requests(self):
        return sum("-REQ " in line and " from " in line for line in self._process.output.splitlines())

    @property
    def rule(self):
        """An entry of `servers` through which a client reaches this KDC by the realm's name."""
        return {"host": REALM.lower(), "ports": 88, "allow": "group:staff", "cluster": f"127.0.0.1:{self.port}"}

    def admin(self, *words):
        run("kadmin.heimdal", f"--config-file={self._file}", "--local", *words).check_returncode()

    def add(self, *principals):
        self.admin("add", "--random-key", "--use-defaults", *principals)

    def add_person(self, name, password, ticket_life="1h"):
        self.admin("add", f"--password={password}", f"--max-ticket-life={ticket_life}", "--use-defaults", name)

    def start(self):
        address = ["--addresses=127.0.0.1", f"--ports={self.port}/tcp"]
        command = ["/usr/lib/heimdal-servers/kdc", f"--config-file={self._file}", *address]
        self._process = Process(self._lab, *command, environment=self.environment)
        self._process.wait_for_port(self.port)

    def stop(self):
        self._process.close()

    @contextlib.contextmanager
    def silent(self):
        """Suspends the KDC during the block. The kernel still accepts connections, which are answered afterwards."""
        self._process.signal_group(signal.SIGSTOP)
        try:
            yield
        finally:
            self._process.signal_group(signal.SIGCONT)


class Buffer(ctypes.Structure):
    """GSSAPI's gss_buffer_desc."""

    _fields_ = [("length", ctypes.c_size_t), ("value", ctypes.c_char_p)]


class Bindings(ctypes.Structure):
    """GSSAPI's gss_channel_bindings_struct."""

    _fields_ = [
        ("initiator_type", ctypes.c_uint32),
        ("initiator", Buffer),
        ("acceptor_type", ctypes.c_uint32),
        ("acceptor", Buffer),
        ("data", Buffer),
    ]


class KerberizedServer(Origin):
    """An HTTP server that demands Negotiate, and responds with the name that it accepted or with 401.

    GSSAPI's replay cache makes it refuse a token that is sent twice. At BASIC_PATH it also offers Basic, and accepts
    any password.
    """

    def __init__(self, lab, kdc):
        replays = lab.new_folder("replays") / "cache"
        files = {"KRB5_KTNAME": f"FILE:{kdc.server_keytab}", "KRB5RCACHENAME": f"file2:{replays}"}
        lab.enter_context(mock.patch.dict(os.environ, kdc.environment | files))
        self._server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.connections = itertools.count()
        self._server.tls = None
        self._server.binding = None
        # The path and the accepted name of each request.
        self._server.seen = []
        self.seen = self._server.seen
        super().__init__(self._server.server_port)
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        lab.callback(self._server.server_close)
        lab.callback(self._server.shutdown)


class BindingServer(KerberizedServer):
    """A KerberizedServer with TLS that demands channel binding, as IIS does with Extended Protection."""

    def __init__(self, lab, kdc, certificate="server"):
        super().__init__(lab, kdc)
        self.scheme = "https"
        self._server.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._server.tls.load_cert_chain(lab.pki.certificate(certificate), lab.pki.key(certificate))
        own = x509.load_pem_x509_certificate(Path(lab.pki.certificate(certificate)).read_bytes())
        self._server.binding = b"tls-server-end-point:" + own.fingerprint(own.signature_hash_algorithm)


class _Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def setup(self):
        if self.server.tls:
            self.request = self.server.tls.wrap_socket(self.request, server_side=True)
        super().setup()
        self.number = next(self.server.connections)

    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        credentials = self.headers.get_all("authorization", [])
        name, answer = _accept(credentials[0], self.server.binding) if len(credentials) == 1 else (None, b"")
        if self.path == BASIC_PATH and "".join(credentials).startswith("Basic "):
            name = f"Basic {base64.b64decode(credentials[0][6:]).decode()}"
        self.server.seen.append((self.path, name))
        if self.path == "/drop-once" and self.server.seen.count((self.path, name)) == 1:
            self.close_connection = True
            return
        self.send_response(200 if name else 401)
        self.send_header("www-authenticate", f"Negotiate {base64.b64encode(answer).decode()}".strip())
        if self.path == BASIC_PATH and not name:
            self.send_header("www-authenticate", 'Basic realm="fallback"')
        self.send_header("x-name", name)
        self.send_header("x-connection", self.number)
        self.send_header("content-length", len(body))
        self.end_headers()
        self.wfile.write(body)

    def do_POST(self):
        self.do_GET()


def _accept(credential, binding):
    scheme, _, encoded = credential.partition(" ")
    if scheme != "Negotiate":
        return None, b""
    gssapi = ctypes.CDLL("libgssapi_krb5.so.2")
    out = ctypes.byref
    token = base64.b64decode(encoded)
    minor = ctypes.c_uint32()
    context = ctypes.c_void_p()
    name = ctypes.c_void_p()
    offer = Buffer(len(token), token)
    answer = Buffer()
    text = Buffer()
    bindings = out(Bindings(data=Buffer(len(binding), binding))) if binding else None
    flags = ctypes.c_uint32()
    if gssapi.gss_accept_sec_context(
        out(minor), out(context), None, out(offer), bindings, out(name), None, out(answer), out(flags), None, None
    ):
        return None, b""
    # The library refuses a wrong binding, and only reports a missing one.
    if binding and not flags.value & CHANNEL_BOUND:
        return None, b""
    assert gssapi.gss_display_name(out(minor), name, out(text), None) == 0
    return _bytes_of(text).decode(), _bytes_of(answer)


def _bytes_of(buffer):
    return ctypes.string_at(ctypes.c_void_p.from_buffer(buffer, Buffer.value.offset), buffer.length)
