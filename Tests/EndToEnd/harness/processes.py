"""Running other programs, to their end or in the background."""

import contextlib
import os
import resource
import signal
import subprocess
from pathlib import Path

from harness.waiting import WAIT_TIMEOUT, wait_until

REPOSITORY = Path(__file__).resolve().parents[3]
SALLYPORT = REPOSITORY / os.environ.get("SALLYPORT_BINARY", ".build/release/sallyport")

# Debian keeps servers in /usr/sbin. A developer's own proxy settings would send curl elsewhere.
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
ENVIRONMENT["PATH"] += ":/usr/sbin"
# No scenario may use the machine's own TPM. One that needs a TPM starts a `SoftwareTPM`.
ENVIRONMENT["TPM2TOOLS_TCTI"] = "swtpm:path=/nonexistent/tpm"


def run(*command, stdin="", cwd=None):
    result = subprocess.run(
        [str(word) for word in command],
        input=stdin,
        cwd=cwd,
        env=ENVIRONMENT,
        capture_output=True,
        text=True,
        errors="replace",
        # Compilers and package managers work for seconds even on an idle machine.
        timeout=3 * WAIT_TIMEOUT,
    )
    print(f"--- {Path(command[0]).name} exited with {result.returncode}\n{result.stderr}")
    return result


def is_listening(port):
    """Returns whether a port has a listener. It asks the kernel, since a server would count a connection."""
    return bool(subprocess.check_output(["ss", "--no-header", "-lt", f"sport = :{port}"], env=ENVIRONMENT))


class Process:
    """A background process, whose output goes to a file. It is killed when its test ends."""

    def __init__(self, lab, *command, stdout=None, environment=None):
        self.name = Path(command[0]).name
        self._output = lab.new_folder(self.name) / "output"
        with self._output.open("wb") as output:
            self._process = subprocess.Popen(
                [str(word) for word in command],
                stdin=subprocess.DEVNULL,
                stdout=stdout or output,
                stderr=output,
                env=ENVIRONMENT | (environment or {}),
                process_group=0,
            )
        lab.own(self)

    @property
    def id(self):
        return self._process.pid

    @property
    def output(self):
        return self._output.read_text(errors="replace")

    @property
    def is_running(self):
        return self._process.poll() is None

    @property
    def peak_memory(self):
        return self._size("VmHWM")

    @property
    def data_size(self):
        return self._size("VmData")

    @property
    def descriptor_count(self):
        return len(list(Path(f"/proc/{self._process.pid}/fd").iterdir()))

    def has_open(self, file):
        for descriptor in Path(f"/proc/{self._process.pid}/fd").iterdir():
            with contextlib.suppress(FileNotFoundError):
                if descriptor.samefile(file):
                    return True
        return False

    def listens_on(self, port):
        listing = ["ss", "--no-header", "--listening", "--tcp", "--processes", f"sport = :{port}"]
        return f"pid={self.id}," in subprocess.check_output(listing, env=ENVIRONMENT, text=True)

    def wait_for_output(self, text):
        self._wait_while_running(lambda: text in self.output, f"{self.name} to say {text!r}")

    def wait_for_port(self, port):
        self._wait_while_running(lambda: is_listening(port), f"{self.name} to listen on {port}")

    def wait_for_exit(self):
        return self._process.wait(WAIT_TIMEOUT)

    def signal(self, number):
        self._process.send_signal(number)

    def freeze(self):
        """Stops the process with SIGSTOP, and waits until all its threads have stopped."""
        self.signal(signal.SIGSTOP)
        stop = os.WSTOPPED | os.WNOHANG | os.WNOWAIT
        wait_until(lambda: os.waitid(os.P_PID, self.id, stop), f"{self.name} to stand still")

    def thaw(self):
        self.signal(signal.SIGCONT)

    def limit(self, kind, soft):
        resource.prlimit(self._process.pid, kind, (soft, resource.getrlimit(kind)[1]))

    def path_in_namespace(self, path):
        """Returns the path at which the test can reach `path` of the process's mount namespace."""
        return Path(f"/proc/{self._process.pid}/root{path}")

    def signal_group(self, number):
        os.killpg(self._process.pid, number)

    def press_control_c(self):
        self.signal_group(signal.SIGINT)

    def close(self):
        if self.is_running:
            os.killpg(self._process.pid, signal.SIGKILL)
        print(f"--- {self.name} exited with {self._process.wait()}\n{self.output[-4000:]}")

    def _size(self, name):
        status = Path(f"/proc/{self._process.pid}/status").read_text()
        return int(status.split(f"{name}:")[1].split()[0]) * 1024

    def _wait_while_running(self, condition, what):
        wait_until(lambda: condition() or not self.is_running, what)
        assert condition(), f"{self.name} exited early: {self.output}"
