"""An OpenID provider that a scenario scripts, and a browser without pages that signs in through it."""

import base64
import collections
import contextlib
import functools
import hashlib
import http.client
import http.cookies
import http.server
import json
import secrets
import socket
import ssl
import threading
import time
from urllib.parse import parse_qsl, unquote_plus, urlencode, urljoin, urlsplit

import jwt
from cryptography.hazmat.primitives.asymmetric import ec, rsa

from harness.configuration import on_loopback
from harness.devices import registry_gateway
from harness.https_server import HTTPSServer
from harness.messages import Headers, Response
from harness.origins import NAME
from harness.waiting import WAIT_TIMEOUT

PROVIDER_NAME = "id.app.test"
CLIENT_ID = "sallyport"
# It has characters that must be escaped in a form, and so in Basic credentials too (RFC 6749, 2.3.1).
CLIENT_SECRET = "secret: +/&=% of the tests"
DISCOVERY = "/.well-known/openid-configuration"


def person(name="erin", groups=("staff",), **claims):
    """Returns the claims of somebody whose user is NAME@corp.example."""
    return {"sub": f"id-of-{name}", "email": f"{name}@corp.example", "groups": list(groups)} | claims


def challenge_of(verifier):
    return base64.urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest()).rstrip(b"=").decode()


def query_of(url):
    return dict(parse_qsl(urlsplit(url).query))


def new_signing_key(algorithm):
    curves = {"ES256": ec.SECP256R1, "ES384": ec.SECP384R1, "ES512": ec.SECP521R1}
    if algorithm in curves:
        return ec.generate_private_key(curves[algorithm]())
    return rsa.generate_private_key(65537, 2048)


@functools.cache
def _first_key():
    return new_signing_key("RS256")


def _merged(values, changes):
    return {name: value for name, value in (values | changes).items() if value is not None}


class Provider:
    """An OpenID provider on HTTPS. It signs in `person` at once, without a page.

    It checks the client's secret, redirect URI and PKCE verifier. A scenario makes it misbehave through the attributes
    that `reset` sets. In a dictionary of changes, None removes the member.
    """

    def __init__(self, lab, certificate="server"):
        self.lab = lab
        self.port = lab.reserve_port()
        self.issuer = f"https://{PROVIDER_NAME}:{self.port}"
        # The keys that it publishes, by their ids.
        self.keys = {}
        self.rotate_key(key=_first_key())
        self.reset()
        self._grants = {}
        self._access_tokens = {}
        self._secret_file = lab.new_folder("provider") / "oidc.secret"
        self._secret_file.write_text(CLIENT_SECRET + "\n")
        self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._tls.load_cert_chain(lab.pki.certificate(certificate), lab.pki.key(certificate))
        self._server = None
        self.start()
        lab.own(self)

    def reset(self):
        # The claims of whoever signs in next. They override the ID token's usual ones, such as `aud` and `exp`.
        self.person = person()
        # Changes to the discovery document, and to the answers of the authorization and userinfo endpoints.
        self.metadata = {}
        self.redirect = {}
        self.userinfo = {}
        # The claims that only the userinfo endpoint tells.
        self.withheld = ()
        # A function from claims to an ID token.
        self.sign = self.signed
        # By path, a function that returns a status and a body in place of the usual answer.
        self.faults = {}
        # The number of requests by path, and the parameters of each authorization request.
        self.calls = collections.Counter()
        self.authorizations = []

    def settings(self, **changes):
        """Returns the `directory.oidc` section of a gateway that uses this provider."""
        usual = {"issuer": self.issuer, "client_id": CLIENT_ID, "client_secret_file": str(self._secret_file)}
        return _merged(usual | {"ca": self.lab.pki.certificate("intranet-ca")}, changes)

    def rotate_key(self, algorithm="RS256", key=None):
        """Publishes a new key beside the others, and signs with it from now on."""
        self.key_id = secrets.token_hex(4)
        self.algorithm = algorithm
        self.keys[self.key_id] = key or new_signing_key(algorithm)

    def signed(self, claims):
        return jwt.encode(claims, self.keys[self.key_id], self.algorithm, headers={"kid": self.key_id})

    def start(self):
        self._server = HTTPSServer(self, self.port, _Handler, self._tls)
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        """Stops listening, until `start` is called."""
        if self._server:
            self._server.shutdown()
            self._server.server_close()
            self._server = None

    def answer(self, path, parameters, authorization):
        """Returns the status and the body of an answer. The body of a redirect is its address."""
        self.calls[path] += 1
        if fault := self.faults.get(path):
            return fault()
        if path == DISCOVERY:
            return 200, self._discovery()
        if path == "/keys":
            return 200, {"keys": [self._public(key_id) for key_id in self.keys]}
        if path == "/authorize":
            return self._authorize(parameters)
        if path == "/token":
            return self._redeem(parameters, authorization)
        if path == "/userinfo" and (claims := self._access_tokens.get(authorization.removeprefix("Bearer "))):
            return 200, _merged(claims, self.userinfo)
        return 404, {"error": "not_found"}

    def _discovery(self):
        usual = {
            "issuer": self.issuer,
            "authorization_endpoint": f"{self.issuer}/authorize",
            "token_endpoint": f"{self.issuer}/token",
            "userinfo_endpoint": f"{self.issuer}/userinfo",
            "jwks_uri": f"{self.issuer}/keys",
            "response_types_supported": ["code"],
            "subject_types_supported": ["public"],
            "id_token_signing_alg_values_supported": ["RS256", "ES256"],
            "scopes_supported": ["openid", "email", "profile", "groups"],
            "token_endpoint_auth_methods_supported": ["client_secret_basic"],
        }
        return _merged(usual, self.metadata)

    def _public(self, key_id):
        key = self.keys[key_id].public_key()
        kind = jwt.algorithms.RSAAlgorithm if isinstance(key, rsa.RSAPublicKey) else jwt.algorithms.ECAlgorithm
        return kind.to_jwk(key, as_dict=True) | {"kid": key_id, "use": "sig"}

    def _authorize(self, request):
        self.authorizations.append(request)
        required = {"client_id": CLIENT_ID, "response_type": "code", "code_challenge_method": "S256"}
        if not required.items() <= request.items() or "openid" not in request["scope"].split():
            return 400, {"error": "invalid_request"}
        code = secrets.token_urlsafe()
        self._grants[code] = (request, dict(self.person))
        answer = _merged({"code": code, "state": request["state"]}, self.redirect)
        return 302, f"{request['redirect_uri']}?{urlencode(answer)}"

    def _redeem(self, form, authorization):
        if self._client_of(form, authorization) != (CLIENT_ID, CLIENT_SECRET):
            return 401, {"error": "invalid_client"}
        request, claims = self._grants.pop(form["code"], (None, None))
        if (
            not request
            or form["grant_type"] != "authorization_code"
            or form["redirect_uri"] != request["redirect_uri"]
            or challenge_of(form["code_verifier"]) != request["code_challenge"]
        ):
            return 400, {"error": "invalid_grant"}
        now = int(time.time())
        usual = {"iss": self.issuer, "aud": CLIENT_ID, "iat": now, "exp": now + 300, "nonce": request["nonce"]}
        # Like most providers, it says when it authenticated somebody only if it is asked.
        if "max_age" in request:
            usual["auth_time"] = now
        access_token = secrets.token_urlsafe()
        self._access_tokens[access_token] = claims
        id_token = self.sign(_merged(usual, claims | dict.fromkeys(self.withheld)))
        return 200, {"access_token": access_token, "token_type": "Bearer", "id_token": id_token}

    def _client_of(self, form, authorization):
        methods = self._discovery().get("token_endpoint_auth_methods_supported", ["client_secret_basic"])
        if authorization and "client_secret_basic" in methods and "client_secret" not in form:
            credentials = base64.b64decode(authorization.removeprefix("Basic ")).decode()
            return tuple(map(unquote_plus, credentials.split(":")))
        if not authorization and "client_secret_post" in methods:
            return form.get("client_id"), form.get("client_secret")
        return None


class _Handler(http.server.BaseHTTPRequestHandler):
    disable_nagle_algorithm = True
    # It keeps connections open, as real providers do.
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self._respond(query_of(self.path))

    def do_POST(self):
        self._respond(dict(parse_qsl(self.rfile.read(int(self.headers["content-length"])).decode())))

    def log_message(self, *_):
        pass

    def _respond(self, parameters):
        path = urlsplit(self.path).path
        status, body = self.server.owner.answer(path, parameters, self.headers.get("authorization", ""))
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        if status == 302:
            self.send_header("Location", body)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)


def sign_in_gateway(lab, provider, oidc=None, directory=None, **overrides):
    """Starts a gateway whose people sign in through `provider`. Its `url` is its `public_url`.

    `oidc` changes that section, and `directory` adds sections beside it.
    """
    port = lab.reserve_port()
    settings = {
        "listen": f"127.0.0.1:{port}",
        "public_url": f"https://localhost:{port}",
        "directory": {"oidc": provider.settings(**(oidc or {}))} | (directory or {}),
        "dns": on_loopback(NAME, PROVIDER_NAME),
    } | overrides
    gateway = registry_gateway(lab, **settings)
    gateway.url = settings["public_url"]
    return gateway


class Browser:
    """Keeps cookies and follows redirects as a browser does. Every name leads to 127.0.0.1."""

    def __init__(self, lab, certificate=None, source="127.0.0.1"):
        # The cookies of each host, by name. As in a browser, the port plays no part.
        self.cookies = collections.defaultdict(dict)
        # The ports that it dials in place of those in an address, as if a load balancer chose another node.
        self.ports = {}
        # The address of the last request.
        self.url = None
        self._source = source
        self._tls = lab.pki.client_context("gateway-ca", certificate)
        self._tls.load_verify_locations(lab.pki.certificate("intranet-ca"))

    def trust(self, authority_file):
        self._tls.load_verify_locations(authority_file)

    def visit(self, url, until=None):
        """Follows redirects, and returns the last response. It stops before an address that starts with `until`."""
        for _ in range(10):
            response = self.request("GET", url)
            if "location" not in response.headers:
                return response
            url = urljoin(url, response.headers["location"])
            if until and url.startswith(until):
                return response
        raise AssertionError(f"too many redirects, the last to {url}")

    def request(self, method, url, body=None, headers=()):
        """Sends one request. A dictionary is sent as a form."""
        self.url = url
        parts = urlsplit(url)
        jar = self.cookies[parts.hostname]
        fields = {"Host": parts.netloc}
        if jar:
            fields["Cookie"] = "; ".join(f"{name}={value}" for name, value in jar.items())
        if isinstance(body, dict):
            body = urlencode(body)
            fields["Content-Type"] = "application/x-www-form-urlencoded"
        address = ("127.0.0.1", self.ports.get(parts.port, parts.port))
        with contextlib.closing(http.client.HTTPConnection(*address)) as connection:
            connection.sock = socket.create_connection(address, WAIT_TIMEOUT, (self._source, 0))
            connection.sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if parts.scheme == "https":
                connection.sock = self._tls.wrap_socket(connection.sock, server_hostname=parts.hostname)
            target = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
            connection.request(method, target, body, fields | dict(headers))
            answer = connection.getresponse()
            response = Response(answer.status, Headers(answer.getheaders()), answer.reason, answer.read())
        for header in response.headers.all("set-cookie"):
            _keep_cookie(header, jar)
        return response


def _keep_cookie(header, jar):
    ((name, cookie),) = http.cookies.SimpleCookie(header).items()
    if name.startswith("__Host-"):
        assert (cookie["secure"], cookie["path"], cookie["domain"]) == (True, "/", ""), f"a browser drops {header}"
    if cookie["max-age"] == "0":
        jar.pop(name, None)
    else:
        jar[name] = cookie.value
