"""Time to load a page over a long round trip, with server push and without.

The page names a style sheet and a script, and those name a font and an image, so a client finds everything in two
further rounds. nghttpd pushes all four with the page. A relay puts 100 ms of round trip between the client and the
gateway, whose rule has `push: true` or `push: false`. The client loads the page once to warm both connections, keeps
nothing, and is timed on its second load. It asks for a resource as soon as the body that names it is complete, unless
it was promised. Every body is compared with the origin's file. The target, 2.5 times faster, is a ratio of 0.4.
"""

import re
import time
from contextlib import closing
from functools import partial

from clients.http2 import Http2Client
from results import BenchmarkError, Row
from rig.delay import delayed
from rig.gateway import start_gateway
from rig.lab import Lab
from rig.process import LOOPBACK, reserved_port, serve
from rig.proxy import ProxyMode, Upstream
from rounds import interleave

ROUND_TRIP = 0.1
PAGE = "/index.html"
SITE = {
    PAGE: '<link rel="stylesheet" href="/style.css"><script src="/app.js"></script>'.ljust(8_000),
    "/style.css": '@font-face { src: url("/text.woff2") }'.ljust(12_000),
    "/app.js": 'new Image().src = "/photo.jpg"'.ljust(30_000),
    "/text.woff2": "font" * 5_000,
    "/photo.jpg": "image" * 8_000,
}
RESOURCES = SITE.keys() - {PAGE}


def run(lab: Lab) -> list[Row]:
    (lab.folder / "site").mkdir()
    for path, content in SITE.items():
        lab.write(f"site{path}", content)
    command = ["nghttpd", f"--address={LOOPBACK}", "--htdocs=site", f"--push={PAGE}={','.join(sorted(RESOURCES))}"]
    with (
        reserved_port() as port,
        serve([*command, str(port), "server.key", "server.pem"], [port], lab.folder, lab.load_cores),
    ):
        measure = partial(_milliseconds_to_load, lab, Upstream(ProxyMode.TO_HTTP2, port))
        contenders = {"push on": partial(measure, push=True), "push off": partial(measure, push=False)}
        samples = interleave("push", lab.options.rounds, contenders)
    return [Row("push", "ms/page", samples, subject="push on", against=["push off"], at_most=1 / 2.5)]


def _milliseconds_to_load(lab: Lab, upstream: Upstream, *, push: bool) -> float:
    with (
        start_gateway(lab, upstream, push=push) as gateway,
        delayed(gateway.port, ROUND_TRIP) as port,
        closing(Http2Client(port, lab.tls(certificate=True), upstream)) as client,
    ):
        _load_page(client)
        client.pushed.clear()
        start = time.monotonic()
        _load_page(client)
        elapsed = time.monotonic() - start
    if client.pushed.keys() != (RESOURCES if push else set()):
        raise BenchmarkError(f"with push {'on' if push else 'off'}, the promises were {sorted(client.pushed)}")
    return elapsed * 1000


def _load_page(client: Http2Client) -> None:
    awaited = {PAGE: client.get(PAGE)}
    while awaited:
        client.exchange()
        while path := next((path for path, stream in awaited.items() if stream.ended), None):
            if awaited.pop(path).body != SITE[path].encode():
                raise BenchmarkError(f"wrong response: the body of {path} is not the origin's")
            for link in re.findall(r'"(/[\w.]+)"', SITE[path]):
                awaited[link] = client.pushed.get(link) or client.get(link)
