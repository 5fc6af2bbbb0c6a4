"""Real servers to put behind the gateway."""

from harness.processes import Process

NAME = "app.test"
GREETING = b"Hello from the origin.\n"

# OpenSSL 3 speaks TLS 1.0 and 1.1, and loads weak certificates, only at this level.
ANY_CIPHER = "DEFAULT:@SECLEVEL=0"


class Origin:
    """A server on loopback, which gateways know by the name app.test."""

    def __init__(self, port, scheme="http"):
        self.port = port
        self.scheme = scheme
        self.authority = f"{NAME}:{port}"

    def url(self, path="/", host=NAME):
        return f"{self.scheme}://{host}:{self.port}{path}"


class ClosedPort(Origin):
    """An origin whose port refuses connections."""

    def __init__(self, lab):
        super().__init__(lab.reserve_port())


class FileServer(Origin):
    """The base class of servers for the folder `files`, whose index page is GREETING."""

    def __init__(self, lab, scheme):
        super().__init__(lab.reserve_port(), scheme)
        self.files = lab.new_folder("files")
        (self.files / "index.html").write_bytes(GREETING)


class Nginx(FileServer):
    """An nginx file server. It stores PUT bodies, and describes each request in x-* response headers."""

    def __init__(
        self,
        lab,
        scheme="http",
        http2=False,
        versions="TLSv1.2 TLSv1.3",
        certificate="server",
        extra="",
        backlog=511,
        connections=512,
    ):
        super().__init__(lab, scheme)
        folder = lab.new_folder("nginx-state")
        temporary_paths = (f"{kind}_temp_path {kind};" for kind in ("client_body", "fastcgi", "proxy", "scgi", "uwsgi"))
        (folder / "nginx.conf").write_text(f"""
            daemon off;
            master_process off;
            pid nginx.pid;
            events {{ worker_connections {connections}; }}
            http {{
                {" ".join(temporary_paths)}
                access_log off;
                server {{
                    listen 127.0.0.1:{self.port} {"ssl" if scheme == "https" else ""} {"http2" if http2 else ""}
                        backlog={backlog};
                    ssl_protocols {versions};
                    ssl_ciphers {ANY_CIPHER};
                    ssl_certificate {lab.pki.certificate(certificate)};
                    ssl_certificate_key {lab.pki.key(certificate)};
                    root {self.files};
                    dav_methods PUT;
                    client_max_body_size 0;
                    add_header x-connection $connection always;
                    add_header x-peer-port $remote_port always;
                    add_header x-protocol $server_protocol always;
                    add_header x-tls-version $ssl_protocol always;
                    add_header x-server-name $ssl_server_name always;
                    {extra}
                }}
            }}
        """)
        self.process = Process(lab, "nginx", "-p", folder, "-c", "nginx.conf", "-e", "stderr")
        self.process.wait_for_port(self.port)


class Nghttpd(FileServer):
    """A file server that speaks only HTTP/2."""

    def __init__(self, lab, scheme="https", options=()):
        super().__init__(lab, scheme)
        tls = [lab.pki.key("server"), lab.pki.certificate("server")] if scheme == "https" else ["--no-tls"]
        self.process = Process(lab, "nghttpd", "--address=127.0.0.1", "-d", self.files, *options, self.port, *tls)
        self.process.wait_for_port(self.port)


class OpenSSLServer(Origin):
    """`openssl s_server`, which answers a GET with a page about the TLS session."""

    def __init__(self, lab, *options):
        super().__init__(lab.reserve_port(), "https")
        address = ["-accept", f"127.0.0.1:{self.port}"]
        tls = ["-cipher", ANY_CIPHER, "-cert", lab.pki.certificate("server"), "-key", lab.pki.key("server")]
        self.process = Process(lab, "openssl", "s_server", "-www", *address, *tls, *options)
        self.process.wait_for_port(self.port)
