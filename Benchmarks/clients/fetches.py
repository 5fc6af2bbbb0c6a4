"""The ways to fetch 1 KiB again and again on one connection. Each checks the response."""

import ssl
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from functools import partial

from clients.http1 import Http1Client
from clients.http2 import Http2Client, Http2Stream
from results import BenchmarkError
from rig.origin import SMALL_BODY, SMALL_PATH
from rig.proxy import Proxy

Fetch = Callable[[], None]
Fetcher = Callable[[ssl.SSLContext, Proxy], AbstractContextManager[Fetch]]


@contextmanager
def over_http1(context: ssl.SSLContext, proxy: Proxy) -> Iterator[Fetch]:
    with closing(Http1Client(proxy, context)) as client:
        yield client.fetch_small


@contextmanager
def over_http2(context: ssl.SSLContext, proxy: Proxy) -> Iterator[Fetch]:
    with closing(Http2Client(proxy.port, context, proxy.upstream, server_name=proxy.server_name)) as client:

        def fetch() -> None:
            response = client.get(SMALL_PATH)
            client.wait_for_all([response], lambda stream: stream.ended)
            if response.body != SMALL_BODY:
                raise BenchmarkError("wrong response: the body is not the origin's")

        yield fetch


@contextmanager
def through_new_tunnels(context: ssl.SSLContext, proxy: Proxy) -> Iterator[Fetch]:
    with closing(Http2Client(proxy.port, context, proxy.upstream)) as client:
        yield partial(use_tunnels, client, 1)


def use_tunnels(client: Http2Client, count: int) -> None:
    """Opens `count` tunnels at once, fetches 1 KiB through each and closes them."""
    tunnels = open_and_fetch(client, count)
    for tunnel in tunnels:
        client.send(tunnel, b"", end=True)
    client.wait_for_all(tunnels, lambda tunnel: tunnel.ended)


def open_and_fetch(client: Http2Client, count: int) -> list[Http2Stream]:
    tunnels = [client.connect() for _ in range(count)]
    client.wait_for_all(tunnels, lambda tunnel: tunnel.status)
    for tunnel in tunnels:
        client.send(tunnel, f"GET {SMALL_PATH} HTTP/1.1\r\nHost: origin\r\n\r\n".encode())
    client.wait_for_all(tunnels, _has_response)
    return tunnels


def _has_response(tunnel: Http2Stream) -> bool:
    head, _, body = tunnel.body.partition(b"\r\n\r\n")
    if head.startswith(b"HTTP/1.1 200") and body == SMALL_BODY:
        return True
    if tunnel.ended or not SMALL_BODY.startswith(body):
        raise BenchmarkError("wrong response: what came through a tunnel is not the origin's")
    return False
