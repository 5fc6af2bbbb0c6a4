"""The console: how its files are served, and its scenarios in a browser that can reach nothing but loopback."""

from pathlib import Path

import pytest

from harness.gateway import Gateway
from harness.isolation import run_isolated
from harness.sources import source_path

WEB = source_path("Console/Web")
MEDIA_TYPES = {".css": "text/css", ".html": "text/html", ".js": "text/javascript", ".svg": "image/svg+xml"}


def test_each_file_is_served_as_it_is_in_the_repository(lab):
    admin = Gateway(lab).admin

    for path, file in [("/", WEB / "index.html"), *((f"/console/{file.name}", file) for file in WEB.glob("[!.]*"))]:
        response = admin.get(path)
        assert (response.status, response.body) == (200, file.read_bytes())
        assert response.headers["content-type"] == f"{MEDIA_TYPES[file.suffix]}; charset=utf-8"


def test_the_policy_admits_only_its_own_files(lab):
    policy = Gateway(lab).admin.get("/").headers["content-security-policy"]

    assert dict(directive.split(" ", 1) for directive in policy.split("; ")) == {
        **dict.fromkeys(["default-src", "base-uri", "form-action", "frame-ancestors", "trusted-types"], "'none'"),
        **dict.fromkeys(["script-src", "style-src", "img-src", "connect-src"], "'self'"),
        "require-trusted-types-for": "'script'",
    }


def test_no_other_file_is_served(lab):
    admin = Gateway(lab).admin

    for path in ("/console/", "/console/absent.js", "/console/../admin.token", "/console/..%2Fadmin.token"):
        assert admin.get(path).status == 404


@pytest.mark.cpu_heavy
@pytest.mark.timeout(180)
@pytest.mark.parametrize(
    "page",
    [
        "console",
        "helpdesk",
        "users_page",
        "devices_page",
        "compliance_page",
        "channels_page",
        "nodes_page",
        "logs_page",
    ],
)
def test_the_console_in_chromium(tmp_path, page):
    assert run_isolated(Path(__file__).with_name(f"isolated_{page}.py"), tmp_path / "isolated") == 0
