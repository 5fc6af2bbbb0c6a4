"""Apache, for what it does as IIS does: a client certificate for one path, and Negotiate with channel bindings."""

from harness.origins import FileServer
from harness.processes import Process

MODULES = ["mpm_event", "authn_core", "authz_core", "authz_user", "dir", "headers", "ssl", "http2", "auth_gssapi"]


class Apache(FileServer):
    def __init__(self, lab, extra, protocols="http/1.1", environment=None):
        super().__init__(lab, "https")
        folder = lab.new_folder("apache-state")
        loads = "\n".join(f"LoadModule {name}_module /usr/lib/apache2/modules/mod_{name}.so" for name in MODULES)
        (folder / "httpd.conf").write_text(f"""
            {loads}
            ServerName app.test
            Listen 127.0.0.1:{self.port}
            PidFile {folder}/pid
            ErrorLog "|/bin/cat"
            DocumentRoot {self.files}
            Protocols {protocols}
            SSLEngine on
            SSLProtocol TLSv1.3
            SSLCertificateFile {lab.pki.certificate("server")}
            SSLCertificateKeyFile {lab.pki.key("server")}
            SSLCACertificateFile {lab.pki.certificate("clients-ca")}
            {extra}
        """)
        self.process = Process(lab, "apache2", "-X", "-d", folder, "-f", "httpd.conf", environment=environment)
        self.process.wait_for_port(self.port)
