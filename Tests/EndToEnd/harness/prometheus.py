"""A real Prometheus that scrapes one gateway, with the configuration in Deploy/prometheus."""

import http.client
import json
from contextlib import closing
from urllib.parse import urlencode

import yaml

from harness.processes import REPOSITORY, Process
from harness.waiting import WAIT_TIMEOUT, wait_until

EXAMPLES = REPOSITORY / "Deploy/prometheus"


class Prometheus:
    """A running Prometheus server."""

    def __init__(self, lab, gateway):
        self._port = lab.reserve_port()
        folder = lab.new_folder("prometheus-state")
        settings = yaml.safe_load((EXAMPLES / "prometheus.yaml").read_text())
        settings["global"] = {"scrape_interval": "250ms", "evaluation_interval": "250ms"}
        settings["rule_files"] = [str(EXAMPLES / name) for name in settings["rule_files"]]
        (job,) = settings["scrape_configs"]
        job["static_configs"] = [{"targets": [f"127.0.0.1:{gateway.admin.port}"]}]
        (folder / "prometheus.yaml").write_text(json.dumps(settings))
        files = [f"--config.file={folder}/prometheus.yaml", f"--storage.tsdb.path={folder}/data"]
        process = Process(lab, "prometheus", *files, f"--web.listen-address=127.0.0.1:{self._port}")
        process.wait_for_output("Server is ready to receive web requests")
        self.expect("up", 1)

    def query(self, expression):
        """Waits for data, and returns the labels and value of each series. A slow scrape leaves a gap."""
        return wait_until(lambda: self._query(expression), f"data for {expression}", interval=0.05)

    def values(self, expression):
        return [value for _, value in self.query(expression)]

    def expect(self, expression, value):
        wait_until(lambda: self.values(expression) == [value], f"{expression} to be {value}", interval=0.05)

    def wait_for(self, expression):
        """Waits until the expression has a number. A quantile or ratio without events is NaN, which isn't one."""
        self.query(f"({expression}) > -Inf")

    def _query(self, expression):
        with closing(http.client.HTTPConnection("127.0.0.1", self._port, timeout=WAIT_TIMEOUT)) as connection:
            connection.request("GET", "/api/v1/query?" + urlencode({"query": expression}))
            answer = json.load(connection.getresponse())
        assert answer["status"] == "success", answer
        return [(series["metric"], float(series["value"][1])) for series in answer["data"]["result"]]
