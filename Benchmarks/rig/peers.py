"""The proxies that the gateway is compared with, each with one worker, no access log and no cache.

Their work is never harder than the gateway's. All but Squid have their upstream built in, only HAProxy and nginx check
the token, and the tunnel of those two is a bare relay behind mutual TLS. They are given addresses only, so that they
look up no name.
"""

import json
import platform
from collections.abc import Callable
from dataclasses import dataclass

from rig.lab import Lab
from rig.origin import NGINX_HTTP, nginx_command, nginx_tls
from rig.process import LOOPBACK
from rig.proxy import ProxyMode, Upstream


@dataclass(frozen=True)
class Peer:
    command: Callable[[Lab, int, Upstream], list[str]]
    modes: set[ProxyMode]
    forward: bool = False
    serves_http2: bool = True


def haproxy_command(lab: Lab, proxy_lines: list[str]) -> list[str]:
    lines = ["global", "nbthread 1", "maxconn 9000"]
    # Without this section HAProxy makes one from /etc/resolv.conf.
    lines += ["resolvers default", f"nameserver unused {LOOPBACK}:{lab.unused_port}"]
    lines += ["listen proxy", "timeout connect 10s", "timeout client 10m", "timeout server 10m"]
    return ["haproxy", "-db", "-f", lab.write("haproxy.conf", "\n".join([*lines, *proxy_lines]) + "\n")]


def _haproxy(lab: Lab, port: int, upstream: Upstream) -> list[str]:
    bind = f"bind {LOOPBACK}:{port} ssl crt server.both"
    if upstream.mode is ProxyMode.TUNNEL:
        lines = ["mode tcp", f"{bind} ca-file ca.pem verify required"]
    else:
        lines = ["mode http", f"{bind} alpn h2,http/1.1", "http-reuse always"]
        lines += [f'http-request deny unless {{ req.fhdr(proxy-authorization) -m str "Bearer {lab.token}" }}']
        lines += ["http-request del-header proxy-authorization"]
    tls = "ssl alpn h2 ca-file ca.pem verify required" if upstream.mode is ProxyMode.TO_HTTP2 else ""
    lines += [f"server origin {upstream.authority} {tls}"]
    return haproxy_command(lab, lines)


def _nginx(lab: Lab, port: int, upstream: Upstream) -> list[str]:
    listen = f"{nginx_tls()} listen {LOOPBACK}:{port} backlog=4096 ssl"
    if upstream.mode is ProxyMode.TUNNEL:
        relay = f"{listen}; ssl_client_certificate ca.pem; ssl_verify_client on; proxy_pass {upstream.authority};"
        module = "load_module /usr/lib/nginx/modules/ngx_stream_module.so;"
        return nginx_command(lab, "peer", f"stream {{ server {{ {relay} }} }}", module)
    section = f"""
        http {{
            {NGINX_HTTP}
            upstream origin {{ server {upstream.authority}; keepalive 512; keepalive_requests 1000000000; }}
            server {{
                {listen} http2;
                location / {{
                    if ($http_proxy_authorization != "Bearer {lab.token}") {{ return 403; }}
                    proxy_pass http://origin;
                    proxy_http_version 1.1;
                    proxy_buffering off;
                    proxy_set_header Connection "";
                    proxy_set_header Proxy-Authorization "";
                }}
            }}
        }}
    """
    return nginx_command(lab, "peer", section)


def _h2o(lab: Lab, port: int, upstream: Upstream) -> list[str]:
    tls = {"certificate-file": "server.pem", "key-file": "server.key", "ocsp-update-interval": 0, "neverbleed": "OFF"}
    route = {"proxy.reverse.url": f"http://{upstream.authority}/", "proxy.timeout.keepalive": 60_000}
    configuration = {
        "num-threads": 1,
        "listen": {"host": LOOPBACK, "port": port, "ssl": tls},
        "hosts": {"default": {"paths": {"/": route}}},
    }
    return ["h2o", "-c", lab.write("h2o.conf", json.dumps(configuration))]


def _nghttpx(_: Lab, port: int, upstream: Upstream) -> list[str]:
    protocol = ";;proto=h2;tls;sni=localhost" if upstream.mode is ProxyMode.TO_HTTP2 else ""
    command = ["nghttpx", "--conf=/dev/null", "--single-process", "--single-thread", "--no-ocsp", "--no-server-push"]
    command += [f"--frontend={LOOPBACK},{port}", f"--backend={upstream.host},{upstream.port}{protocol}"]
    return [*command, "--backend-connections-per-host=1024", "--cacert=ca.pem", "server.key", "server.pem"]


def _squid(lab: Lab, port: int, upstream: Upstream) -> list[str]:
    clients = "clientca=ca.pem tls-cafile=ca.pem" if upstream.mode is ProxyMode.TUNNEL else ""
    configuration = f"""
        https_port {LOOPBACK}:{port} tls-cert=server.both {clients}
        acl origin_host dst -n {upstream.host}
        acl origin_port port {upstream.port}
        http_access allow origin_host origin_port
        http_access deny all
        cache deny all
        cache_mem 0 MB
        access_log none
        cache_log /dev/null
        pid_filename none
        pinger_enable off
        visible_hostname bench
        dns_nameservers {LOOPBACK}
        udp_incoming_address {LOOPBACK}
        max_filedescriptors 4096
        shutdown_lifetime 0 seconds
    """
    return ["squid", "-N", "-n", f"bench{port}", "-f", lab.write("squid.conf", configuration)]


PEERS = {
    "haproxy": Peer(_haproxy, {ProxyMode.TO_HTTP1, ProxyMode.TO_HTTP2, ProxyMode.TUNNEL}),
    "nginx": Peer(_nginx, {ProxyMode.TO_HTTP1, ProxyMode.TUNNEL}),
    "h2o": Peer(_h2o, {ProxyMode.TO_HTTP1}),
    "nghttpx": Peer(_nghttpx, {ProxyMode.TO_HTTP1, ProxyMode.TO_HTTP2}),
    "squid": Peer(_squid, {ProxyMode.TO_HTTP1, ProxyMode.TUNNEL}, forward=True, serves_http2=False),
}
# Only Debian 12 has a package of h2o.
if platform.freedesktop_os_release().get("VERSION_ID") != "12":
    del PEERS["h2o"]
