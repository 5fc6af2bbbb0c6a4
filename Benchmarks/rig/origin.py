"""The server behind every proxy: one nginx process that shares its core with the load."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from clients.admin import read_page
from rig.lab import Lab
from rig.process import LOOPBACK, reserved_port, serve
from rig.proxy import ProxyMode, Upstream

SMALL_PATH = "/small"
SMALL_BODY = b"0123456789abcdef" * 64
LARGE_PATH = "/large"
LARGE_SIZE = 256 << 20

# Left to itself, nginx wants folders that only root may write.
NGINX_HTTP = "access_log off; keepalive_requests 1000000000; keepalive_timeout 600;" + "".join(
    f" {kind}_temp_path nginx-temp;" for kind in ("client_body", "fastcgi", "proxy", "scgi", "uwsgi")
)


@dataclass(frozen=True)
class Origin:
    plain_port: int
    secure_port: int
    status_port: int
    """The port of its counters. On another port, a reading could wait for seconds behind a proxy's new connections."""

    def upstream(self, mode: ProxyMode, host: str = LOOPBACK) -> Upstream:
        return Upstream(mode, self.secure_port if mode.uses_tls else self.plain_port, host)

    def requests_served(self) -> int:
        return int(read_page(self.status_port, "/status").splitlines()[2].split()[2])


def nginx_tls(certificate: str = "server") -> str:
    return f"ssl_protocols TLSv1.3; ssl_certificate {certificate}.pem; ssl_certificate_key {certificate}.key;"


def nginx_command(lab: Lab, name: str, section: str, modules: str = "") -> list[str]:
    preamble = f"{modules} daemon off; master_process off; pid {name}.pid; events {{ worker_connections 19000; }}"
    return ["nginx", "-e", "stderr", "-p", str(lab.folder), "-c", lab.write(f"{name}.conf", f"{preamble}\n{section}")]


@contextmanager
def start_origin(lab: Lab, certificate: str = "server", locations: str = "") -> Iterator[Origin]:
    """Starts nginx. `locations` are further blocks of its configuration, for a workload with paths of its own."""
    files = lab.folder / "files"
    files.mkdir(exist_ok=True)
    (files / "small").write_bytes(SMALL_BODY)
    with (files / "large").open("wb") as large:
        large.truncate(LARGE_SIZE)
    with reserved_port() as plain, reserved_port() as secure, reserved_port() as status:
        command = nginx_command(lab, "origin", _http_section(plain, secure, status, certificate, locations))
        with serve(command, [plain, secure, status], lab.folder, lab.load_cores):
            yield Origin(plain, secure, status)


def _http_section(plain: int, secure: int, status: int, certificate: str, locations: str) -> str:
    return f"""
        http {{
            {NGINX_HTTP}
            {nginx_tls(certificate)}
            server {{
                listen {LOOPBACK}:{plain} backlog=4096;
                listen {LOOPBACK}:{secure} backlog=4096 ssl http2;
                root files;
                open_file_cache max=2;
                etag off;
                location = {LARGE_PATH} {{ sendfile on; }}
                {locations}
            }}
            server {{
                listen {LOOPBACK}:{status};
                location = /status {{ stub_status; }}
            }}
        }}
    """
