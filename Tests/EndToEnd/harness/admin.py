"""A client of the admin listener."""

import contextlib
import http.client
import json

from prometheus_client.parser import text_string_to_metric_families

from harness.configuration import ADMIN_TOKEN
from harness.messages import Headers, Response
from harness.waiting import WAIT_TIMEOUT, wait_until


class Admin:
    """An HTTP client of a gateway's admin listener."""

    def __init__(self, port):
        self.port = port

    def get(self, path, token=None):
        return self.request("GET", path, token)

    def request(self, method, path, token=ADMIN_TOKEN, body=None):
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=WAIT_TIMEOUT)) as connection:
            headers = {"Authorization": f"Bearer {token}"} if token else {}
            content = body if body is None or isinstance(body, bytes) else json.dumps(body)
            connection.request(method, path, content, headers)
            response = connection.getresponse()
            return Response(response.status, Headers(response.getheaders()), response.reason, response.read())

    def api(self, method, path, body=None):
        response = self.request(method, f"/api/v1/{path}", body=body)
        assert response.status == 200, response
        return json.loads(response.body)

    def transactions(self, query=""):
        return self.api("GET", f"transactions{query}")["transactions"]

    def samples(self):
        """Returns the samples on /metrics, as Prometheus's own parser reads them."""
        families = text_string_to_metric_families(self.get("/metrics").body.decode())
        return [sample for family in families for sample in family.samples]

    def metric(self, name, **labels):
        """Returns the sum of the metric's samples that have these labels."""
        return sum(each.value for each in self.samples() if each.name == name and labels.items() <= each.labels.items())

    def expect_metric(self, name, value, **labels):
        wait_until(lambda: self.metric(name, **labels) == value, f"{name}{labels} to be {value}")
