"""/metrics as Prometheus sees it, and the dashboard and alerts on top of that."""

import json
import re
import ssl
import time

import pytest
import yaml

from harness import manual
from harness.configuration import WORKERS, change_configuration, rule
from harness.devices import registry_gateway
from harness.origins import ClosedPort, Nginx
from harness.processes import REPOSITORY, run
from harness.prometheus import EXAMPLES, Prometheus
from harness.sanitizers import memory_bound
from harness.scripted import Listener
from harness.streams import SocketStream
from harness.tools import curl, s_client


class MonitoredGateway:
    """A gateway with servers whose traffic produces every metric."""

    def __init__(self, lab):
        self.new = Nginx(lab, "https")
        self.old = Nginx(lab, "https", versions="TLSv1.2")
        self.dead = ClosedPort(lab)
        self.quiet = Listener(lab)
        servers = [rule(self.new, self.dead, self.quiet), rule(self.old, allow="group:ops", enforce=False)]
        self.gateway = registry_gateway(lab, servers=servers, clients={"crl": lab.pki.crl("clients-ca")})

    def send_traffic(self):
        """Sends three requests over TLS 1.3, two over TLS 1.2 to an unenforced rule, and one that fails."""
        client = self.gateway.client("h2")
        statuses = [client.get(origin.url()).status for origin in [self.new] * 3 + [self.old] * 2 + [self.dead]]
        assert statuses == [200] * 5 + [502]


@pytest.fixture
def site(lab):
    return MonitoredGateway(lab)


def expiry(kind, option, file):
    return ssl.cert_time_to_seconds(run("openssl", kind, "-noout", option, "-in", file).stdout.strip().split("=")[1])


def test_promtool_finds_no_fault_before_or_after_traffic(site):
    before = site.gateway.admin.get("/metrics").body
    site.send_traffic()

    for page in (before, site.gateway.admin.get("/metrics").body):
        result = run("promtool", "check", "metrics", stdin=page.decode())
        assert (result.returncode, result.stdout + result.stderr) == (0, "")


def test_the_manual_lists_every_metric(site):
    page = site.gateway.admin.get("/metrics").body.decode()

    # test_kerberos.py holds the others.
    listed = [name for name in manual.terms("monitoring.md", "Series") if "kerberos" not in name]
    assert sorted(listed) == sorted(re.findall(r"# TYPE (\w+)", page))


def test_prometheus_sees_what_happened(lab, site):
    prometheus = Prometheus(lab, site.gateway)

    # Prometheus takes five seconds to start scraping, so these share one. Each builds on the counts before it.
    check_traffic(site, prometheus)
    check_handshakes(lab, site.gateway, prometheus)
    check_expiries(lab.pki, prometheus)
    check_reloads(lab.pki, site.gateway, prometheus)
    check_process(site, prometheus)
    check_loop_lag(prometheus)


def check_traffic(site, prometheus):
    site.send_traffic()

    prometheus.expect('sallyport_transactions_total{rule="app.test", outcome="ok"}', 5)
    prometheus.expect('sallyport_server_connection_uses_total{rule="app.test", connection="new"}', 2)
    prometheus.expect('sallyport_server_connection_uses_total{rule="app.test", connection="reused"}', 3)
    prometheus.expect("sallyport_idle_server_connections", 2)
    prometheus.expect('sallyport_server_tls_total{rule="app.test", version="TLSv1.3"}', 3)
    prometheus.expect('sallyport_server_tls_total{rule="app.test", version="TLSv1.2"}', 2)
    prometheus.expect("sallyport_would_deny_total", 2)


def check_handshakes(lab, gateway, prometheus):
    session = lab.folder / "session"
    s_client(gateway, "-tls1_2", "-sess_out", session)
    assert "Reused, " in s_client(gateway, "-tls1_2", "-sess_in", session).stdout
    s_client(gateway, "-tls1", "-cipher", "DEFAULT:@SECLEVEL=0")
    curl(gateway, "http://unlisted.test/", certificate="expired-client")
    lab.own(SocketStream.dial(gateway.port)).send(b"GET / HTTP/1.1\r\n\r\n")
    SocketStream.dial(gateway.port).close()

    prometheus.expect('sallyport_handshakes_total{session="new"}', 2)
    prometheus.expect('sallyport_handshakes_total{session="resumed"}', 1)
    for cause in ("version", "certificate", "plaintext", "probe"):
        prometheus.expect(f'sallyport_handshake_failures_total{{cause="{cause}"}}', 1)
    prometheus.expect("sum(sallyport_handshake_failures_total)", 4)


def check_expiries(pki, prometheus):
    series = prometheus.query("sallyport_certificate_expiry_timestamp_seconds")

    assert {labels["setting"]: value for labels, value in series} == {
        "tls": expiry("x509", "-enddate", pki.certificate("gateway")),
        "clients.ca": expiry("x509", "-enddate", pki.certificate("clients-ca")),
        "registry.ca": expiry("x509", "-enddate", pki.certificate("device-ca")),
        "upstream.ca": expiry("x509", "-enddate", pki.certificate("intranet-ca")),
        "clients.crl": expiry("crl", "-nextupdate", pki.crl("clients-ca")),
    }


def check_reloads(pki, gateway, prometheus):
    change_configuration(gateway.file, unknown_key=1)
    assert gateway.admin.request("POST", "/api/v1/reload").status == 422
    prometheus.expect("sallyport_last_reload_successful", 0)
    prometheus.expect('count(ALERTS{alertname="SallyportReloadFailed"})', 1)

    start = int(time.time())
    gateway.reload(unknown_key=None)
    gateway.reload(upstream={"ca": [pki.certificate("intranet-ca"), pki.certificate("expired-server")]})

    prometheus.expect('sallyport_reloads_total{result="ok"}', 2)
    prometheus.expect('sallyport_reloads_total{result="failed"}', 1)
    prometheus.expect("sallyport_last_reload_successful", 1)
    assert start <= prometheus.values("sallyport_configuration_loaded_timestamp_seconds")[0] <= time.time()
    prometheus.expect('ALERTS{alertname="SallyportCertificateExpiring", setting="upstream.ca", alertstate="firing"}', 1)


def check_process(site, prometheus):
    process = site.gateway.process
    client = site.gateway.client("h2")
    for _ in range(50):
        client.tunnel(site.quiet.authority)

    prometheus.expect("sallyport_open_tunnels", 50)
    # A scrape's own connection comes and goes.
    assert prometheus.values("process_open_fds") == [pytest.approx(process.descriptor_count, abs=1)]
    tolerance = memory_bound(process.peak_memory / 4)
    assert prometheus.values("process_resident_memory_bytes") == [pytest.approx(process.peak_memory, abs=tolerance)]


def check_loop_lag(prometheus):
    (rounds,) = prometheus.values("sallyport_loop_lag_seconds_count")
    prometheus.wait_for(f"sallyport_loop_lag_seconds_count > {rounds}")

    (uptime,) = prometheus.values("time() - process_start_time_seconds")
    # Each worker is measured every 400 ms, and these have next to nothing to do.
    assert rounds <= WORKERS * (uptime / 0.4 + 1)
    assert 0 < prometheus.values("histogram_quantile(0.5, sallyport_loop_lag_seconds_bucket)")[0] < 0.1


def test_every_query_of_the_dashboard_has_data_and_every_alert_names_real_metrics(lab, site):
    dashboard = json.loads((REPOSITORY / "Deploy/grafana/dashboard.json").read_text())
    (variable,) = (each for each in dashboard["templating"]["list"] if each["type"] == "query")
    series, label = re.fullmatch(r"label_values\((\w+), (\w+)\)", variable["query"]).groups()
    (group,) = yaml.safe_load((EXAMPLES / "alerts.yaml").read_text())["groups"]
    site.send_traffic()
    prometheus = Prometheus(lab, site.gateway)
    # A rate needs events between two scrapes.
    site.send_traffic()

    ((labels, _),) = prometheus.query(series)
    queries = [target["expr"] for panel in dashboard["panels"] for target in panel["targets"]]
    assert queries
    for query in queries:
        prometheus.wait_for(query.replace(f"${variable['name']}", labels[label]).replace("$__rate_interval", "1m"))
    for alert in group["rules"]:
        for name in re.findall(r"\b(?:sallyport|process)_\w+", alert["expr"]):
            prometheus.wait_for(name)
