"""Sends the same requests through real Squid and through a gateway that has imported its configuration."""

import base64
import itertools
import json
import random
import shutil
from typing import NamedTuple

from harness.commands import command
from harness.configuration import token_entry
from harness.gateway import Gateway
from harness.http1 import Http1Exchange
from harness.origins import Nginx
from harness.squid import SquidProcess, squid_folder
from harness.streams import SocketStream

USERS = {"ann": ["staff"], "bob": ["staff", "interns"], "cyd": ["ops"], "dee": []}
ADDRESSES = {
    "a.test": "127.0.0.1",
    "www.a.test": "127.0.0.2",
    "x.www.a.test": "127.0.0.1",
    "other.a.test": "127.0.0.3",
    "b.test": "127.0.0.3",
    "www.b.test": "127.0.0.1",
    "c.test": "127.0.0.2",
}
LITERALS = ["127.0.0.2", "127.0.0.3"]
# The name that the parent proxy refuses, so that going around the parent shows.
FILTERED = "www.b.test"
# The words with which the list says that names may be closed which Squid left open.
LOSSES = ("can't express", "not all that", "may ignore a range", "only ever kept out")


class Request(NamedTuple):
    user: str
    method: str
    host: str
    port: int


class Result(NamedTuple):
    """The requests that reached the server through each proxy, and what `import --json` printed."""

    by_squid: set
    by_gateway: set
    report: dict

    @property
    def opened(self):
        return self.by_gateway - self.by_squid

    @property
    def closed_names(self):
        """What only Squid let through, apart from addresses, which a range on loopback does not reach."""
        return {request for request in self.by_squid - self.by_gateway if request.host not in LITERALS}


class Comparison:
    """A server on three ports of three addresses, a parent proxy and a gateway."""

    def __init__(self, lab):
        self._lab = lab
        self.folder = squid_folder(lab)
        self.ports = sorted(lab.reserve_port() for _ in range(3))
        sockets = itertools.product(sorted(set(ADDRESSES.values())), self.ports)
        Nginx(lab, extra=" ".join(f"listen {address}:{port};" for address, port in sockets))
        hosts = self.folder / "hosts"
        hosts.write_text("".join(f"{address} {name}\n" for name, address in ADDRESSES.items()))
        parent = SquidProcess(
            lab, f"hosts_file {hosts}\nacl filtered dstdomain -n {FILTERED}\nhttp_access deny filtered"
        )
        # Squid counts each refused tunnel as a failure of the parent, and would soon stop using it.
        options = "no-query no-digest no-netdb-exchange connect-fail-limit=100000"
        self.cache_peer = f"cache_peer 127.0.0.1 parent {parent.port} 0 {options}"
        self._preamble = f"""
            hosts_file {hosts}
            prefer_direct on
            auth_param basic program /usr/lib/squid/basic_fake_auth
            external_acl_type in_group ipv4 children-startup=1 %LOGIN {self._write_group_helper()}
        """
        tokens = [token_entry(f"token-of-{user}", user, groups) for user, groups in USERS.items()]
        self.gateway = Gateway(lab, clients={"tokens": tokens}, log={"transactions": "none"})
        self._base = shutil.copy(self.gateway.file, self.gateway.file.with_name("base.yaml"))
        self._clients = {user: self.gateway.client("h2", certificate=None, token=f"token-of-{user}") for user in USERS}

    def run(self, policy, edit=str):
        """Compares the two under `policy`. `edit` may change the imported text before the gateway gets it."""
        file = self.folder / "squid.conf"
        file.write_text(self._preamble + policy + "\n")
        imported = command(self._base, "import", file, "--json")
        assert imported.returncode == 0, imported.stderr
        report = json.loads(imported.stdout)
        self.gateway.file.write_text(edit(report["configuration"]))
        reloaded = command(self.gateway.file, "reload")
        assert reloaded.returncode == 0, reloaded.stderr

        hosts = [*ADDRESSES, *LITERALS, *(["www", "other"] if "append_domain" in policy else [])]
        requests = [Request(*each) for each in itertools.product(USERS, ("GET", "CONNECT"), hosts, self.ports)]
        with SquidProcess(self._lab, f"include {file}", name="child") as squid:
            by_squid = {request for request in requests if self._passes_squid(request, squid)}
        return Result(by_squid, set(filter(self._passes_gateway, requests)), report)

    def _passes_squid(self, request, squid):
        credentials = base64.b64encode(f"{request.user}:any".encode()).decode()
        headers = [("host", f"{request.host}:{request.port}"), ("proxy-authorization", f"Basic {credentials}")]
        connection = SocketStream.dial(squid.port)
        exchange = Http1Exchange(connection)
        exchange.start_request(request.method, _target(request), headers, b"", is_complete=True)
        status = exchange.read_response().status
        # A reset leaves no port in TIME_WAIT, and the slow scenario makes more connections than there are ports.
        connection.abort()
        return status == 200

    def _passes_gateway(self, request):
        client = self._clients[request.user]
        if request.method == "GET":
            return client.get(_target(request)).status == 200
        exchange = client.begin("CONNECT", _target(request))
        if exchange.read_response().status != 200:
            return False
        exchange.abort()
        return True

    def _write_group_helper(self):
        """Writes a stand-in for Squid's helper of that name, which would need a Windows domain."""
        memberships = "|".join(f"{user}/{group}" for user, groups in USERS.items() for group in groups)
        helper = self.folder / "ext_wbinfo_group_acl"
        helper.write_text(f"""#!/bin/sh
            while read -r user groups; do
                answer=ERR
                for group in $groups; do
                    case $user/$group in {memberships}) answer=OK;; esac
                done
                echo $answer
            done
        """)
        helper.chmod(0o755)
        return helper


def _target(request):
    authority = f"{request.host}:{request.port}"
    return authority if request.method == "CONNECT" else f"http://{authority}/"


def generated_policy(seed, comparison):
    """Returns ACLs and access lists that Squid accepts, the same for a seed but for the ports."""
    choose = random.Random(seed)
    low, middle, high = comparison.ports

    def some(values):
        return " ".join(choose.sample(values, choose.randint(1, 2)))

    def domains():
        # Squid refuses an ACL in which one value covers another.
        families = [[".a.test", "a.test", ".www.a.test", "www.a.test"], [".b.test", "www.b.test"], ["c.test"]]
        return " ".join(choose.choice(family) for family in choose.sample(families, choose.randint(1, 2)))

    ranges = ["127.0.0.1", "127.0.0.2/32", "127.0.0.2/31", "127.0.0.1-127.0.0.2", "127.0.0.0/255.255.255.252"]
    ranges += [choose.choice(["127.0.0.3/31", "ipv4", "ipv6", "all"])]
    acls = {
        "sites": f"dstdomain {domains()}",
        "others": f"dstdomain {domains()}",
        "names": f"dstdomain -n {domains()} {choose.choice(['', *LITERALS])}",
        "nets": f"dst {choose.choice(['', '', '-n'])} {some(ranges)}",
        "ports": f"port {some([str(low), str(high), f'{middle}-{high}', f'1-{middle}'])}",
        "tls_ports": f"port {middle}",
        "users": f"proxy_auth {choose.choice(['', '', '-i'])} {some([*USERS, 'Ann'])}",
        "known": "proxy_auth REQUIRED",
        "team": f"external in_group {some(['staff', 'staff', 'interns', 'ops', 'o%70s'])}",
        "crew": f"external in_group {choose.choice(['staff', 'interns', 'ops'])}",
        "either": f"any-of {some(['sites', 'users', '!team', 'ports'])}",
        "both": f"all-of {some(['others', '!users', 'crew', 'CONNECT'])}",
    }
    inexpressible = {
        "here": f"src {choose.choice(['127.0.0.1', '10.0.0.0/8'])}",
        "pattern": "dstdom_regex ^www",
        "reads": "method GET",
        "plain": "proto HTTP",
    }
    common = [*acls, "sites", "others", "team", "CONNECT"]
    names = common + (list(inexpressible) if choose.random() < 0.3 else [])

    def line(directive, among, odds_of_allow=0.5):
        terms = [choose.choice(["", "", "", "!"]) + name for name in choose.sample(among, choose.randint(1, 3))]
        return f"{directive} {'allow' if choose.random() < odds_of_allow else 'deny'} {' '.join(terms)}"

    lines = []
    if choose.random() < 0.3:
        lines += ["append_domain .a.test"]
    if choose.random() < 0.3:
        lines += ["http_access deny CONNECT !tls_ports"]
    lines += [line("http_access", names, odds_of_allow=0.6) for _ in range(choose.randint(2, 6))]
    lines += choose.choice([[], ["http_access deny all"], ["http_access allow known"]])
    if choose.random() < 0.1:
        lines += [line(choose.choice(["miss_access", "http_reply_access"]), ["names", "ports", "CONNECT"])]
    if choose.random() < 0.25:
        routes = ["sites", "others", "nets", "ports", "here"]
        lines += [comparison.cache_peer]
        lines += choose.choice([[], [line("always_direct", routes)]])
        lines += choose.choice([["never_direct allow all"], [line("never_direct", routes)]])
    # The list would name the losses of an ACL that nothing uses, too.
    for name, definition in reversed((acls | inexpressible).items()):
        if name in " ".join(lines).replace("!", "").split():
            lines.insert(0, f"acl {name} {definition}")
    return "\n".join(lines)


def check_generated_policies(lab, seeds):
    """Checks that no import opens more than Squid, and that one which lists no loss closes no name."""
    comparison = Comparison(lab)
    by_squid = by_gateway = exact = 0
    for seed in seeds:
        policy = generated_policy(seed, comparison)
        result = comparison.run(policy)
        context = f"seed {seed}:\n{policy}\n{result.report['configuration']}"
        assert not result.opened, context
        notes = result.report["notCarriedOver"]
        if "cache_peer" not in policy and not any(loss in note["reason"] for note in notes for loss in LOSSES):
            exact += 1
            assert not result.closed_names, context
        by_squid += len(result.by_squid)
        by_gateway += len(result.by_gateway)
    print(f"Squid let {by_squid} requests through, and the gateway {by_gateway}; {exact} imports listed no loss")
    assert exact > 0
    assert by_gateway > by_squid / 2
