"""The system's resolvers, which must be on port 53 and so get a network namespace of their own."""

from harness.configuration import rule
from harness.dns import NameServer
from harness.gateway import Gateway
from harness.isolation import assert_only_loopback_exists
from harness.scripted import Listener
from harness.waiting import wait_until


def test_the_gateway_follows_resolv_conf_without_a_reload(lab):
    assert_only_loopback_exists()
    origin = Listener(lab)
    file = lab.folder / "resolv.conf"
    old, new = (lab.own(NameServer((address, 53))) for address in ("127.0.0.2", "127.0.0.3"))
    old.publish("old.corp.test", "127.0.0.1")
    new.publish("new.corp.test", "127.0.0.1")
    file.write_text("nameserver 127.0.0.2\n")
    launcher = ["unshare", "--mount", "sh", "-c", 'mount --bind "$0" /etc/resolv.conf && exec "$@"', file]
    servers = [rule(origin, host="*.corp.test", networks="127.0.0.1")]
    client = Gateway(lab, launcher=launcher, servers=servers, dns={"servers": None}).client("h2")
    assert client.try_tunnel(f"old.corp.test:{origin.port}").status == 200

    file.write_text("nameserver 127.0.0.3\n")

    wait_until(lambda: client.try_tunnel(f"new.corp.test:{origin.port}").status == 200, "the new resolver", 0.1)
