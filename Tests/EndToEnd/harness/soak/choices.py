"""Who the devices are, and what they choose to do next."""

from dataclasses import dataclass

from harness.origins import NAME
from harness.soak.bodies import SMALLEST
from harness.soak.orders import Order
from harness.soak.server import KINDS
from harness.soak.transactions import Transaction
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
VERB_WEIGHTS = [8, 5, 2, 2, 2]
EXITS = {"http/1.1": ["reset", "close"], "h2": ["reset", "close", "cancel"]}


@dataclass(frozen=True)
class Profile:
    user: str
    protocol: str
    streams: int = 1
    takes_pushes: bool = False


PROFILES = [
    *(Profile(user, "http/1.1") for user in USERS),
    Profile("alice@corp.example", "h2", streams=3, takes_pushes=True),
    Profile("carol@ad.corp.example", "h2", streams=3),
    Profile("tina", "h2", streams=3, takes_pushes=True),
]


def new_name(dice, user):
    return f"{list(USERS).index(user) + 1:02x}{dice.getrandbits(120):030x}"


def user_of(name):
    return list(USERS)[int(name[:2], 16) - 1]


def exits_of_visit(dice, profile):
    """Some HTTP/2 connections are never dropped, so that they grow old."""
    return ["cancel"] if profile.protocol == "h2" and dice.random() < 0.25 else EXITS[profile.protocol]


def new_transaction(dice, profile, exits):
    (verb,) = dice.choices(list(SERVERS_FOR), VERB_WEIGHTS)
    sends = verb in ("upload", "upgrade") or (verb == "tunnel" and dice.random() < 0.5)
    upload_size = _size(dice) if sends else 0
    download_size = dice.randint(SMALLEST, KiB) if verb == "upload" else _size(dice)
    has_length, is_slow = dice.random() < 0.5, dice.random() < 0.3
    order = Order(new_name(dice, profile.user), verb, upload_size, download_size, has_length, is_slow)
    host = RESOLVED_NAME if dice.random() < 0.25 else NAME
    kind = "tunnel" if verb == "tunnel" else "request"
    transaction = Transaction(order, kind, profile.user, profile.protocol, dice.choice(SERVERS_FOR[verb]), host)
    _plan_exit(dice, transaction, exits)
    return transaction


def _size(dice):
    (bounds,) = dice.choices([(SMALLEST, 2 * KiB), (2 * KiB, 200 * KiB), (MiB, 3 * MiB)], [13, 5, 2])
    return dice.randint(*bounds)


def _plan_exit(dice, transaction, exits):
    order = transaction.order
    # Only an upload is sure to be still waiting for a silent device, whatever the buffers hold.
    if order.verb == "upload" and dice.random() < 0.03:
        transaction.exit, transaction.exit_after = "silence", order.upload_size // 2 if order.is_slow else 0
    elif dice.random() < 0.06:
        transaction.exit = dice.choice(exits)
        if dice.random() < 0.75:
            transaction.exit_after = dice.randrange(order.upload_size + order.download_size)
