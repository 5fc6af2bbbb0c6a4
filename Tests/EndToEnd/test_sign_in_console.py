"""The console's sign-in through the provider, with access by group."""

import json
import secrets
from pathlib import Path

import pytest

from harness.isolation import run_isolated
from harness.provider import Browser, challenge_of
from harness.registry_sql import sql
from harness.sign_in import SESSION_COOKIE, Login, Site, assert_signed_in, somebody

pytest_plugins = ["harness.sign_in"]


class Console:
    """What the console's script does to sign in."""

    def __init__(self, site):
        self.site = site
        self.admin = site.gateway.admin
        self.url = f"http://127.0.0.1:{self.admin.port}/"
        self.verifier = secrets.token_urlsafe()
        self.configure()

    def configure(self, **changes):
        access = {"url": self.url, "full": ["group:admins"], "read_only": ["group:helpdesk"]} | changes
        self.site.gateway.reload(admin={"sign_in": access})

    def authorize(self, *groups):
        self.site.provider.person["groups"] = ["staff", *groups]
        start = json.loads(self.admin.get("/sign-in").body)["url"]
        return Browser(self.site.lab).visit(f"{start}?challenge={challenge_of(self.verifier)}", until=self.url)

    def code(self, *groups):
        address, _, code = self.authorize(*groups).headers["location"].partition("#signed-in?code=")
        assert address == self.url
        return code

    def redeem(self, code, verifier=None):
        return self.admin.request("POST", "/sign-in", None, {"code": code, "verifier": verifier or self.verifier})

    def sign_in(self, *groups):
        return json.loads(self.redeem(self.code(*groups)).body)["token"]

    def statuses(self, token):
        """Returns the statuses of a read and of a change."""
        read = self.admin.request("GET", "/api/v1/devices", token)
        return read.status, self.admin.request("POST", "/api/v1/access-keys", token, {"user": "guest"}).status


@pytest.fixture
def console(site):
    return Console(site)


def test_a_change_is_audited_under_the_persons_name(console):
    token = console.sign_in("admins")

    assert console.statuses(token) == (200, 200)
    entries = console.admin.api("GET", f"audit?actor={console.site.name}")["entries"]
    assert [each["action"] for each in entries] == ["access-key.new", "user.sign-in"]
    assert entries[1]["detail"] == "for the console, from 127.0.0.1"


def test_a_large_body_waits_while_the_session_is_read(console):
    body = b" " * (2 << 20) + b'{"user": "guest"}'

    assert console.admin.request("POST", "/api/v1/access-keys", console.sign_in("admins"), body).status == 200


def test_access_follows_the_users_present_groups_and_the_configuration(console):
    token = console.sign_in("helpdesk")
    assert console.statuses(token) == (200, 403)
    assert console.admin.request("GET", "/api/v1/devices", token).headers["sallyport-access"] == "read-only"

    console.admin.api("PATCH", f"users/{console.site.name}/groups", {"add": ["admins"]})
    assert console.statuses(token) == (200, 200)

    console.configure(full=["group:others"], read_only=[f"user:{console.site.name}"])
    assert console.statuses(token) == (200, 403)

    console.site.gateway.reload(admin={"sign_in": None})
    assert console.statuses(token) == (401, 401)
    assert json.loads(console.admin.get("/sign-in").body) == {}
    assert console.redeem("any").status == 404


def test_the_helpdesk_list_gives_more_than_read_only_and_less_than_full(console):
    console.configure(helpdesk=["group:helpdesk"])
    token = console.sign_in("helpdesk")
    console.admin.api("POST", "users", {"user": "caller"})

    assert console.admin.request("GET", "/api/v1/devices", token).headers["sallyport-access"] == "helpdesk"
    for user, status in [("caller", 200), (console.site.name, 403)]:
        assert console.admin.request("POST", "/api/v1/access-keys", token, {"user": user}).status == status

    console.admin.api("PATCH", f"users/{console.site.name}/groups", {"add": ["admins"]})
    assert console.admin.request("POST", "/api/v1/access-keys", token, {"user": console.site.name}).status == 200


def test_a_refused_sign_in_still_takes_the_lost_group_from_an_open_session(console):
    token = console.sign_in("admins")

    console.site.assert_refused(console.authorize(), says="none of the groups that may use the console")
    assert console.statuses(token) == (401, 401)


@pytest.mark.parametrize("end", ["sign out", "disable", "block a device", "expire"])
def test_a_session_ends(console, end):
    device = Login(console.site.gateway).enrol()
    token = console.sign_in("admins")
    assert console.statuses(token) == (200, 200)

    if end == "sign out":
        assert console.admin.request("DELETE", "/sign-in", token).status == 200
    elif end == "disable":
        console.admin.api("POST", f"users/{console.site.name}/disable")
        console.admin.api("POST", f"users/{console.site.name}/enable")
    elif end == "block a device":
        device.apply_action("block")
    else:
        sql(console.site.lab, "UPDATE sessions SET expiry = signed_in")

    assert console.statuses(token) == (401, 401)


def test_a_code_works_once_and_only_with_its_verifier(console):
    code = console.code("admins")

    assert console.statuses(f"sallyport_session_{code}") == (401, 401)
    assert console.redeem(code, "another tab's").status == 403
    response = console.redeem(code)
    assert (response.status, "set-cookie" in response.headers) == (200, False)
    assert console.redeem(code).status == 403


def test_neither_a_portal_session_nor_a_devices_code_opens_the_console(console):
    site = console.site
    site.provider.person = somebody(groups=["staff", "admins"])
    browser = Browser(site.lab)
    assert_signed_in(site.sign_in(browser))
    login = Login(site.gateway)
    login.authorize()

    assert console.statuses(f"sallyport_session_{browser.cookies['localhost'][SESSION_COOKIE]}") == (401, 401)
    assert console.redeem(login.code, login.verifier).status == 403


def test_the_api_needs_no_admin_token_beside_it(lab):
    console = Console(Site(lab))
    console.site.gateway.reload(admin={"token_file": None})

    assert console.statuses(console.sign_in("admins")) == (200, 200)
    assert console.statuses("wrong") == (401, 401)


@pytest.mark.cpu_heavy
def test_signing_in_to_the_console_in_chromium(tmp_path):
    assert run_isolated(Path(__file__).with_name("isolated_console_sign_in.py"), tmp_path / "isolated") == 0
