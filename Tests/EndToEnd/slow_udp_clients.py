"""Real DNS and real QUIC through the gateway, with Envoy as the connect-udp client."""

import os
import types

from harness.envoy import envoy_forwarder, wait_for_udp_port
from harness.gateway import Gateway
from harness.origins import NAME
from harness.processes import Process, run
from harness.streams import MiB
from harness.udp import udp_rule


def test_dig_asks_dnsmasq(lab):
    server = types.SimpleNamespace(port=lab.reserve_port_with_udp())
    isolated = ["--keep-in-foreground", "--conf-file=/dev/null", "--pid-file=", "--no-resolv", "--no-hosts"]
    listening = ["--bind-interfaces", "--listen-address=127.0.0.1", f"--port={server.port}"]
    Process(lab, "dnsmasq", *isolated, *listening, "--host-record=printer.test,127.0.0.9").wait_for_port(server.port)
    gateway = Gateway(lab, servers=[udp_rule(server)])
    port = envoy_forwarder(gateway, server.port)

    answer = run("dig", "-r", "@127.0.0.1", "-p", port, "+notcp", "+tries=1", "+time=20", "+short", "printer.test")

    assert answer.stdout == "127.0.0.9\n"
    (record,) = gateway.final_records()
    assert (record["kind"], record["user"], record["clientProtocol"]) == ("udp", "alice@corp.example", "h2")
    assert record["datagrams"] == {"sent": 1, "received": 1, "droppedToServer": 0, "droppedToDevice": 0}


def test_ngtcp2_downloads_a_file_over_http3(lab):
    server = types.SimpleNamespace(port=lab.reserve_port_with_udp())
    site, downloads = lab.new_folder("site"), lab.new_folder("downloads")
    content = os.urandom(5 * MiB)
    (site / "file").write_bytes(content)
    credential = [lab.pki.key("server"), lab.pki.certificate("server")]
    wait_for_udp_port(
        Process(lab, "gtlsserver", "--quiet", f"--htdocs={site}", "127.0.0.1", server.port, *credential), server.port
    )
    gateway = Gateway(lab, servers=[udp_rule(server)])
    port = envoy_forwarder(gateway, server.port)

    options = ["--quiet", "--exit-on-all-streams-close", f"--download={downloads}"]
    run("gtlsclient", *options, "127.0.0.1", port, f"https://{NAME}:{server.port}/file").check_returncode()

    assert (downloads / "file").read_bytes() == content
    (record,) = gateway.final_records()
    assert record["datagrams"]["received"] > len(content) / 1500
    assert record["transactionMetrics"][0]["negotiatedTLSProtocolVersion"] is None
