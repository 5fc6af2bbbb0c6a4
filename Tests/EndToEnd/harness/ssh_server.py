"""OpenSSH's server, which lets in whoever has the key that it makes."""

from harness.origins import Origin
from harness.processes import Process, run


class SSHServer(Origin):
    """A running sshd that accepts the key in `user_key`."""

    def __init__(self, lab):
        super().__init__(lab.reserve_port())
        folder = lab.new_folder("sshd-state")
        self.user_key = folder / "user"
        host_key = folder / "host"
        for key in (self.user_key, host_key):
            run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key).check_returncode()
        self.public_host_key = host_key.with_suffix(".pub").read_text()
        (folder / "sshd_config").write_text(f"""
            ListenAddress 127.0.0.1:{self.port}
            HostKey {host_key}
            AuthorizedKeysFile {self.user_key}.pub
            AuthenticationMethods publickey
            StrictModes no
            UseDNS no
            PidFile none
            SetEnv HOME={folder}
            Subsystem sftp internal-sftp
        """)
        # sshd insists on /run/sshd, which only its service makes.
        script = 'mount -t tmpfs tmpfs /run && mkdir /run/sshd && exec /usr/sbin/sshd -D -e -f "$0"'
        Process(lab, "unshare", "--mount", "sh", "-c", script, folder / "sshd_config").wait_for_port(self.port)
