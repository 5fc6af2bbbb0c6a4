"""Debian's PostgreSQL on loopback."""

import contextlib
import itertools
import os
import signal
import subprocess
from pathlib import Path

from harness.processes import Process, run

USER = "sallyport"
PASSWORD = "password-of-the-database"
# PostgreSQL refuses to run as root.
UNPRIVILEGED = ["unshare", "--map-user=nobody"]


def _checked(*command, stdin=""):
    result = run(*command, stdin=stdin)
    assert result.returncode == 0, result.stderr
    return result.stdout


class Postgres:
    """A running PostgreSQL server. The gateway's role may own a database, and has no other privilege."""

    def __init__(self, lab, standby_of=None):
        self.lab = lab
        self.port = lab.reserve_port()
        self.data = lab.new_folder("postgres") / "data"
        self.programs = Path(_checked("pg_config", "--bindir").strip())
        self._sequence_numbers = itertools.count(1)
        if standby_of:
            source = ["-h127.0.0.1", f"-p{standby_of.port}", "-Uadmin"]
            _checked(self.programs / "pg_basebackup", *source, "--no-sync", "--checkpoint=fast", "-RD", self.data)
            self.start(ready="ready to accept read-only connections")
            return
        options = ["--no-sync", "--username=admin", "--encoding=UTF8", "--locale=C"]
        _checked(*UNPRIVILEGED, self.programs / "initdb", *options, self.data)
        rules = ["all admin 127.0.0.1/32 trust", "replication admin 127.0.0.1/32 trust", "all all 127.0.0.1/32 md5"]
        (self.data / "pg_hba.conf").write_text("".join(f"host {rule}\n" for rule in rules))
        self.start()
        self.sql(f"CREATE ROLE {USER} LOGIN PASSWORD '{PASSWORD}'")

    def start(self, ready="ready to accept connections"):
        # What the kernel has taken survives the death of a process, so only a power cut would need fsync.
        options = ["-F", "-h", "127.0.0.1", "-p", self.port, "-k", "", "-B", "16MB"]
        self.process = Process(self.lab, *UNPRIVILEGED, self.programs / "postgres", "-D", self.data, *options)
        # Its children leave its process group, so only it can end them.
        self.lab.callback(self.crash, self.process)
        self.process.wait_for_output(ready)

    def crash(self, process=None):
        """Ends every backend at once, without a checkpoint, so that the next start must recover."""
        process = process or self.process
        if process.is_running:
            process.signal(signal.SIGQUIT)
            process.wait_for_exit()

    def signal_backends(self, number):
        """Sends a signal to all its processes. SIGSTOP simulates a network that drops every packet."""
        self.process.signal(number)
        for child in Path(f"/proc/{self.process.id}/task/{self.process.id}/children").read_text().split():
            # A backend may have ended since the list was read.
            with contextlib.suppress(ProcessLookupError):
                os.kill(int(child), number)

    def client(self, program, *arguments, stdin=""):
        return _checked(self.programs / program, "-h127.0.0.1", f"-p{self.port}", "-Uadmin", *arguments, stdin=stdin)

    def sql(self, script, database="postgres"):
        return self.client("psql", "-XAtq", "-vON_ERROR_STOP=1", database, stdin=script).strip()

    def new_database(self, lab, options="LOCALE_PROVIDER icu ICU_LOCALE 'en'"):
        """Creates a database that lasts as long as `lab`. By default it sorts text differently from SQLite."""
        database = Database(self, f"registry_{next(self._sequence_numbers)}")
        self.sql(f"CREATE DATABASE {database.name} OWNER {USER} TEMPLATE template0 {options}")
        if lab is not self.lab:
            lab.callback(self.sql, f"DROP DATABASE {database.name} WITH (FORCE)")
        return database


class Database:
    """One database on a PostgreSQL server."""

    def __init__(self, server, name):
        self.server = server
        self.name = name
        self.url = self.url_with(f":{PASSWORD}")

    def url_with(self, password):
        return f"postgres://{USER}{password}@127.0.0.1:{self.server.port}/{self.name}"

    def sql(self, script):
        return self.server.sql(f"SET search_path = sallyport; {script}", self.name)

    def is_waiting_for_a_lock(self):
        return self.sql("SELECT count(*) FROM pg_locks WHERE NOT granted") != "0"

    @contextlib.contextmanager
    def open_transaction(self, statement):
        """Runs `statement` in a transaction that stays open, with its locks, during the block."""
        server = self.server
        command = [server.programs / "psql", "-XAtq", "-h127.0.0.1", f"-p{server.port}", "-Uadmin", self.name]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as psql:
            print(f"SET search_path = sallyport; BEGIN; {statement}; SELECT 'ready';", file=psql.stdin, flush=True)
            assert "ready\n" in psql.stdout
            yield

    def dump(self):
        return self.server.client("pg_dump", self.name)
