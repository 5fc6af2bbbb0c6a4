"""Envoy as a client of the gateway, which carries the datagrams of a local UDP port by connect-udp."""

import json
import subprocess

from harness.origins import NAME
from harness.processes import REPOSITORY, Process
from harness.waiting import wait_until

ENVOY = REPOSITORY / ".build/envoy/bin/envoy"


def wait_for_udp_port(process, port):
    listing = ["ss", "--no-header", "--listening", "--udp", "--processes", f"sport = :{port}"]
    wait_until(lambda: f"pid={process.id}," in subprocess.check_output(listing, text=True), f"UDP port {port}")


def envoy_forwarder(gateway, target_port):
    """Starts Envoy with alice's certificate, and returns the port whose datagrams it sends to the target."""
    lab = gateway.lab
    port = lab.reserve_port_with_udp()
    tunnelling = {
        "proxy_host": "localhost",
        "proxy_port": gateway.port,
        "target_host": NAME,
        "default_target_port": target_port,
        "buffer_options": {},
    }
    relay = _extension(
        "filters.udp.udp_proxy.v3.UdpProxyConfig",
        stat_prefix="udp",
        matcher={"on_no_match": {"action": _extension("filters.udp.udp_proxy.v3.Route", cluster="gateway")}},
        session_filters=[_extension("filters.udp.udp_proxy.session.http_capsule.v3.FilterConfig")],
        tunneling_config=tunnelling,
    )
    listener = {
        "address": _address(port, protocol="UDP"),
        "listener_filters": [relay],
        # The port's placeholder has SO_REUSEADDR, so whoever binds beside it needs that too.
        "enable_reuse_port": False,
        "socket_options": [{"level": 1, "name": 2, "int_value": 1}],
    }
    file = lab.new_folder("envoy-settings") / "envoy.json"
    file.write_text(json.dumps({"static_resources": {"listeners": [listener], "clusters": [_cluster(gateway)]}}))
    envoy = Process(lab, ENVOY, "--config-path", file, "--concurrency", 1, "--disable-hot-restart")
    envoy.wait_for_output("all dependencies initialized")
    return port


def _cluster(gateway):
    pki = gateway.lab.pki
    identity = {
        "certificate_chain": {"filename": pki.certificate("alice")},
        "private_key": {"filename": pki.key("alice")},
    }
    tls = {
        "alpn_protocols": ["h2"],
        "tls_certificates": [identity],
        "validation_context": {"trusted_ca": {"filename": pki.certificate("gateway-ca")}},
    }
    endpoints = [{"lb_endpoints": [{"endpoint": {"address": _address(gateway.port)}}]}]
    return {
        "name": "gateway",
        "load_assignment": {"cluster_name": "gateway", "endpoints": endpoints},
        "http2_protocol_options": {"allow_connect": True},
        "transport_socket": _extension(
            "transport_sockets.tls.v3.UpstreamTlsContext", sni="localhost", common_tls_context=tls
        ),
    }


def _extension(kind, **settings):
    return {"name": kind, "typed_config": {"@type": f"type.googleapis.com/envoy.extensions.{kind}", **settings}}


def _address(port, **settings):
    return {"socket_address": {"address": "127.0.0.1", "port_value": port, **settings}}
