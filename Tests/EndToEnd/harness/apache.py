"""Apache, which can ask for a client certificate for one path."""

from harness.origins import FileServer
from harness.processes import Process

MODULES = ["mpm_event", "authz_core", "headers", "ssl", "http2"]


class Apache(FileServer):
    """An Apache server with TLS 1.3. `extra` is added to its configuration."""

    def __init__(self, lab, extra, protocols):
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
        self.process = Process(lab, "apache2", "-X", "-d", folder, "-f", "httpd.conf")
        self.process.wait_for_port(self.port)
