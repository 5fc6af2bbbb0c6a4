"""Real Squid: as a parent proxy, or with any configuration."""

import contextlib
import shutil
import tempfile
from pathlib import Path

from harness.origins import NAME
from harness.processes import Process, run

CREDENTIALS = "gateway:pass word"


def squid_folder(lab):
    """Returns a folder that Squid can read. It gives up root first, and pytest's folders are closed to others."""
    folder = Path(lab.enter_context(tempfile.TemporaryDirectory()))
    folder.chmod(0o755)
    return folder


class SquidProcess(contextlib.AbstractContextManager):
    """A running Squid with `settings`, on loopback and without a cache. It writes `log` in `log_format`."""

    def __init__(self, lab, settings, scheme="http", port_options="", log_format="squid", name="parent"):
        self.port = lab.reserve_port()
        self.url = f"{scheme}://127.0.0.1:{self.port}"
        folder = squid_folder(lab)
        self.log = folder / "access.log"
        self.log.touch()
        self.log.chmod(0o666)
        (folder / "squid.conf").write_text(f"""
            {scheme}_port 127.0.0.1:{self.port} {port_options}
            {settings}
            dns_nameservers 127.0.0.1
            udp_incoming_address 127.0.0.1
            visible_hostname {name}
            cache deny all
            access_log stdio:{self.log} {log_format}
            cache_log /dev/null
            pid_filename none
            pinger_enable off
        """)
        self.process = Process(lab, "squid", "-N", "-d1", "-n", f"test{self.port}", "-f", folder / "squid.conf")
        lab.callback(self._remove_shared_memory)
        self.process.wait_for_port(self.port)

    def __exit__(self, *_):
        self.process.close()

    def _remove_shared_memory(self):
        for segment in Path("/dev/shm").glob(f"test{self.port}-*"):
            segment.unlink()


class Squid(SquidProcess):
    """A running Squid that demands CREDENTIALS. Only it resolves app.test and sub.app.test to loopback."""

    def __init__(self, lab, scheme="http", log_format="squid"):
        folder = squid_folder(lab)
        for source in (lab.pki.certificate("server"), lab.pki.key("server")):
            shutil.copyfile(source, folder / Path(source).name)
        (folder / "hosts").write_text(f"127.0.0.1 {NAME} sub.{NAME}\n")
        user, password = CREDENTIALS.split(":")
        (folder / "passwords").write_text(f"{user}:{run('openssl', 'passwd', '-apr1', password).stdout}")
        tls = f"tls-cert={folder}/server.pem tls-key={folder}/server.key" if scheme == "https" else ""
        settings = f"""
            auth_param basic program /usr/lib/squid/basic_ncsa_auth {folder}/passwords
            acl known proxy_auth REQUIRED
            acl loopback dst 127.0.0.1
            http_access allow known loopback
            hosts_file {folder}/hosts
        """
        super().__init__(lab, settings, scheme, tls, log_format)
