"""git's smart HTTP protocol, served by `git http-backend`."""

import contextlib
import socketserver
import ssl
import subprocess
import threading

from harness.http1 import Http1Exchange
from harness.origins import Origin
from harness.processes import ENVIRONMENT, run
from harness.streams import SocketStream

WITHOUT_PERSONAL_SETTINGS = {"GIT_CONFIG_GLOBAL": "/dev/null", "GIT_CONFIG_NOSYSTEM": "1", "GIT_TERMINAL_PROMPT": "0"}


def git(*arguments, cwd=None):
    # Variables such as GIT_SSL_CAINFO and GIT_DIR would override what a scenario sets.
    unset = [f"--unset={name}" for name in ENVIRONMENT if name.startswith("GIT_")]
    variables = [f"{name}={value}" for name, value in WITHOUT_PERSONAL_SETTINGS.items()]
    author = ["-c", "user.name=Alice", "-c", "user.email=alice@corp.example"]
    result = run("env", *unset, *variables, "git", *author, *arguments, cwd=cwd)
    assert result.returncode == 0, result.stderr
    return result.stdout


class GitServer(Origin):
    """An HTTP server for the bare repository `repository`, at /project.git. Anyone may read and write."""

    def __init__(self, lab, scheme):
        self.repository = lab.new_folder("repositories") / "project.git"
        self.requests = []
        git("init", "--bare", "--initial-branch=main", self.repository)
        server = lab.enter_context(socketserver.ThreadingTCPServer(("127.0.0.1", 0), self._serve))
        server.daemon_threads = True
        if scheme == "https":
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(lab.pki.certificate("server"), lab.pki.key("server"))
            server.socket = context.wrap_socket(server.socket, server_side=True)
        super().__init__(server.server_address[1], scheme)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        lab.callback(server.shutdown)

    def _serve(self, connected, *_):
        connection = SocketStream(connected)
        with contextlib.suppress(OSError):
            while True:
                self._answer(Http1Exchange(connection))

    def _answer(self, served):
        request = served.read_request()
        self.requests.append(request)
        path, _, query = request.target.partition("?")
        headers = dict(request.headers.pairs)
        variables = {
            "GIT_PROJECT_ROOT": str(self.repository.parent),
            "GIT_HTTP_EXPORT_ALL": "1",
            "REMOTE_USER": "alice",
            "REQUEST_METHOD": request.method,
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "CONTENT_TYPE": headers.get("content-type", ""),
            "HTTP_CONTENT_ENCODING": headers.get("content-encoding", ""),
            "GIT_PROTOCOL": headers.get("git-protocol", ""),
        }
        environment = {"PATH": ENVIRONMENT["PATH"]} | WITHOUT_PERSONAL_SETTINGS | variables
        output = subprocess.check_output(["git", "http-backend"], input=served.read_to_end(), env=environment)
        head, _, body = output.partition(b"\r\n\r\n")
        served.start_response(200, [line.split(": ", 1) for line in head.decode().splitlines()])
        served.send(body)
        served.finish()
