"""The soak's users, and the random choice of their transactions."""

from dataclasses import dataclass

from harness.origins import NAME
from harness.soak.bodies import MIN_SIZE
from harness.soak.server import KINDS
from harness.soak.transactions import Transaction
from harness.soak.transfer_specs import TransferSpec
from harness.streams import KiB, MiB

RESOLVED_NAME = f"resolved.{NAME}"
USERS = {
    "alice@corp.example": {"certificate": "alice"},
    "carol@ad.corp.example": {"certificate": "carol"},
    "tina": {"certificate": None, "token": "first-token-of-the-soak-test"},
    "tom": {"certificate": None, "token": "second-token-of-the-soak-test"},
}
SERVERS_FOR = {
    "download": list(KINDS),
    "upload": list(KINDS),
    "tunnel": ["http", "https", "h2"],
    "upgrade": ["http", "https", "h2"],
    "page": ["h2", "h2c"],
}
OPERATION_WEIGHTS = [8, 5, 2, 2, 2]
EXITS = {"http/1.1": ["reset", "close"], "h2": ["reset", "close", "cancel"]}


@dataclass(frozen=True)
class Profile:
    """A kind of client: its user, protocol and number of concurrent streams."""

    user: str
    protocol: str
    streams: int = 1
    accepts_pushes: bool = False


PROFILES = [
    *(Profile(user, "http/1.1") for user in USERS),
    Profile("alice@corp.example", "h2", streams=3, accepts_pushes=True),
    Profile("carol@ad.corp.example", "h2", streams=3),
    Profile("tina", "h2", streams=3, accepts_pushes=True),
]


def new_name(generator, user):
    return f"{list(USERS).index(user) + 1:02x}{generator.getrandbits(120):030x}"


def user_of(name):
    return list(USERS)[int(name[:2], 16) - 1]


def exits_of_session(generator, profile):
    """Returns the ways in which a session may abandon transactions. Some keep their HTTP/2 connection."""
    return ["cancel"] if profile.protocol == "h2" and generator.random() < 0.25 else EXITS[profile.protocol]


def new_transaction(generator, profile, exits):
    (operation,) = generator.choices(list(SERVERS_FOR), OPERATION_WEIGHTS)
    sends = operation in ("upload", "upgrade") or (operation == "tunnel" and generator.random() < 0.5)
    upload_size = _size(generator) if sends else 0
    download_size = generator.randint(MIN_SIZE, KiB) if operation == "upload" else _size(generator)
    has_length = generator.random() < 0.5
    is_slow = generator.random() < 0.3
    spec = TransferSpec(new_name(generator, profile.user), operation, upload_size, download_size, has_length, is_slow)
    host = RESOLVED_NAME if generator.random() < 0.25 else NAME
    kind = "tunnel" if operation == "tunnel" else "request"
    transaction = Transaction(
        spec, kind, profile.user, profile.protocol, generator.choice(SERVERS_FOR[operation]), host
    )
    _plan_exit(generator, transaction, exits)
    return transaction


def _size(generator):
    (bounds,) = generator.choices([(MIN_SIZE, 2 * KiB), (2 * KiB, 200 * KiB), (MiB, 3 * MiB)], [13, 5, 2])
    return generator.randint(*bounds)


def _plan_exit(generator, transaction, exits):
    spec = transaction.spec
    # Only an upload is sure to be still waiting for a silent device, whatever the buffers hold.
    if spec.operation == "upload" and generator.random() < 0.03:
        transaction.exit = "silence"
        transaction.exit_after = spec.upload_size // 2 if spec.is_slow else 0
    elif generator.random() < 0.06:
        transaction.exit = generator.choice(exits)
        if generator.random() < 0.75:
            transaction.exit_after = generator.randrange(spec.upload_size + spec.download_size)
