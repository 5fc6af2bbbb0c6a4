"""The backend listener, as an application server sees it."""

import jwt
import requests

from harness.waiting import WAIT_TIMEOUT


class Backend:
    """The settings of a backend listener, and a client of it."""

    def __init__(self, lab, scheme="http"):
        self.settings = {"listen": f"127.0.0.1:{lab.reserve_port()}"}
        self.url = f"{scheme}://{self.settings['listen']}"
        self.session = lab.own(requests.Session())
        self.session.trust_env = False

    def get(self, path, **options):
        return self.session.get(self.url + path, timeout=WAIT_TIMEOUT, **options)

    def keys(self):
        return jwt.PyJWKSet.from_dict(self.get("/.well-known/jwks.json").json())

    def claims(self, assertion, origin):
        key = self.keys()[jwt.get_unverified_header(assertion)["kid"]]
        return jwt.decode(assertion, key, ["ES256"], audience=f"https://{origin.authority}", issuer="sallyport")

    def verify(self, token):
        response = self.get("//verifyGDAuthToken", headers={"X-Good-GD-AuthToken": token})
        assert response.status_code == 200
        return {name.removeprefix("X-Good-GD-"): value for name, value in response.headers.items() if "Good" in name}
