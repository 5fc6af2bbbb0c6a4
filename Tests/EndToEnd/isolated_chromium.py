"""The scenario that test_chromium.py runs in a network namespace. Its name keeps pytest from collecting it outside."""

import pytest

from harness.assertions import last_attempt
from harness.chromium import open_in_chromium
from harness.configuration import rule
from harness.gateway import Gateway
from harness.origins import NAME, Nghttpd
from harness.waiting import wait_until
from harness.websocket_peers import EchoServer

MEDIA_TYPES = "text/html html\ntext/css css\ntext/javascript js\nimage/svg+xml svg\n"
SITE = {
    "page.html": '<!doctype html><link rel="stylesheet" href="style.css"><img src="logo.svg"><script src="app.js">'
    "</script>",
    "style.css": "body { margin-left: 17px }",
    "logo.svg": '<svg xmlns="http://www.w3.org/2000/svg" width="23" height="5"/>',
    "app.js": """
        onload = () => {
            const socket = new WebSocket("WEBSOCKET_URL", "echo");
            const seen = `${getComputedStyle(document.body).marginLeft} ${document.images[0].naturalWidth}`;
            socket.onopen = () => socket.send(seen);
            socket.onmessage = (echo) => {
                socket.send(`echoed ${echo.data}`);
                socket.onmessage = () => socket.close(1000);
            };
        };
    """,
}


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_a_page_loads_with_its_subresources_and_a_websocket(lab, scheme):
    (lab.folder / "mime.types").write_text(MEDIA_TYPES)
    site = Nghttpd(lab, scheme, [f"--mime-types-file={lab.folder / 'mime.types'}"])
    echo = EchoServer(lab, scheme)
    for name, content in SITE.items():
        (site.files / name).write_text(content.replace("WEBSOCKET_URL", echo.websocket_url))
    gateway = Gateway(lab, servers=[rule(site, protocol="h2c" if scheme == "http" else "auto"), rule(echo)])

    open_in_chromium(gateway, site.url("/page.html"))

    wait_until(lambda: len(echo.messages) == 2, "the page to report")
    assert echo.messages == ["17px 23", "echoed 17px 23"]
    records = [record for record in gateway.final_records() if record["rule"] == NAME]
    assert {(record["user"], record["clientProtocol"]) for record in records} == {("alice@corp.example", "h2")}
    attempts = map(last_attempt, records)
    fetched = {attempt["request"]["url"] for attempt in attempts if (attempt["response"] or {}).get("status") == 200}
    site_targets = {site.url(f"/{name}") for name in SITE} if scheme == "http" else {site.authority}
    assert fetched == {*site_targets, echo.authority}
