"""A secure store, through the binary's commands and by the format in docs/secure-store.md."""

import contextlib
import hashlib
import hmac
import shutil
import sqlite3
import subprocess

from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from harness.processes import ENVIRONMENT, REPOSITORY, SALLYPORT
from harness.waiting import WAIT_TIMEOUT

FIXTURE = REPOSITORY / "Tests/SecureStore/Fixtures/format-1"
PASSWORD = "correct horse"
PAGE = 4096
CHUNK = 16384


class Store:
    """A secure store in a folder, used through `sallyport store`."""

    def __init__(self, folder):
        self.folder = folder

    @classmethod
    def from_fixture(cls, folder):
        """Returns a copy of the fixture store. Its password is cheap to check, so commands are quick."""
        shutil.copytree(FIXTURE, folder, dirs_exist_ok=True)
        return cls(folder)

    def run(self, *words, stdin=b"", launcher=(), **variables):
        """Runs a store command without a terminal. A variable that is None is unset."""
        variables = ENVIRONMENT | {"SALLYPORT_PASSWORD": PASSWORD} | variables
        result = subprocess.run(
            [*launcher, SALLYPORT, "store", *words, "--store", self.folder],
            input=stdin,
            env={name: value for name, value in variables.items() if value is not None},
            capture_output=True,
            start_new_session=True,
            timeout=WAIT_TIMEOUT,
        )
        print(f"--- store {words[0]} exited with {result.returncode}\n{result.stderr.decode()}")
        return result

    def output(self, *words, **options):
        result = self.run(*words, **options)
        assert (result.returncode, result.stderr) == (0, b"")
        return result.stdout

    @property
    def file_ids(self):
        return {file.stem for file in (self.folder / "files").iterdir()}


def unseal(key, sealed):
    return AESGCM(key).decrypt(bytes(12), sealed, None)


class Decoder:
    """A reader of the store's documented format that shares no code with the product."""

    def __init__(self, folder):
        self._folder = folder
        record = (folder / "key").read_bytes()
        assert (record[:13], record[96:]) == (b"sallyport-fs\x01", hashlib.sha256(record[:96]).digest())
        self.cost = {"n": 1 << record[13], "r": record[14], "p": record[15]}
        key = hashlib.scrypt(PASSWORD.encode(), salt=record[16:48], **self.cost, maxmem=1 << 27, dklen=32)
        self._master_key = unseal(key, record[48:96])

    def files(self):
        """Returns the content of each file, by its path."""
        with contextlib.closing(sqlite3.connect(":memory:")) as catalog:
            catalog.deserialize(self._content(self._derive(b"catalog")[:16]))
            rows = catalog.execute("""
                WITH RECURSIVE tree (id, path, file) AS (
                  SELECT id, '', file FROM entries WHERE parent = 0 UNION ALL
                  SELECT entries.id, path || '/' || name, entries.file FROM entries JOIN tree ON parent = tree.id)
                SELECT path, file FROM tree WHERE file IS NOT NULL""")
            return {path: self._content(file) for path, file in rows}

    def _derive(self, info):
        return hmac.digest(self._master_key, info + b"\x01", "sha256")

    def _content(self, file_id):
        sides = [side.read_bytes() for side in sorted(self._folder.glob(f"files/{file_id.hex()}*"))]
        root = unseal(self._derive(b"root" + file_id + sides[0][:32]), sides[0][32:128])
        size = int.from_bytes(root[:8], "little")
        offsets = {}
        end = PAGE
        height = 0
        for chunk in range(-(-size // CHUNK)):
            height += chunk == 64**height
            for level in (*range(1, height + 1), 0):
                if (place := (level, chunk // 64**level)) not in offsets:
                    offsets[place] = end
                    end = end + (PAGE if level else CHUNK)

        def read(pointer, level, index):
            if (level, index) not in offsets:
                return b""
            start = offsets[level, index]
            length = pointer[49] * PAGE
            block = unseal(pointer[:32], sides[pointer[48]][start : start + length] + pointer[32:48]) if length else b""
            block = block.ljust(CHUNK, b"\0")
            if level == 0:
                return block
            return b"".join(read(block[64 * slot :][:64], level - 1, 64 * index + slot) for slot in range(64))

        return read(root[16:], height, 0)[:size]
