"""The alert rules in Deploy/prometheus."""

import re

import yaml

from harness import manual
from harness.processes import REPOSITORY, run
from harness.prometheus import EXAMPLES
from harness.sources import source_path


def alerts():
    (group,) = yaml.safe_load((EXAMPLES / "alerts.yaml").read_text())["groups"]
    return {rule["alert"]: rule["expr"] for rule in group["rules"]}


def test_promtool_accepts_the_example_configuration_and_its_rules():
    result = run("promtool", "check", "config", EXAMPLES / "prometheus.yaml")

    assert result.returncode == 0
    assert f"{len(alerts())} rules found" in result.stdout


def test_every_alert_fires_in_one_case_and_keeps_quiet_in_another():
    file = EXAMPLES / "alerts.test.yaml"
    cases = [case for test in yaml.safe_load(file.read_text())["tests"] for case in test["alert_rule_test"]]

    result = run("promtool", "test", "rules", file)

    assert result.returncode == 0, result.stdout
    covered = {(case["alertname"], bool(case["exp_alerts"])) for case in cases}
    assert covered == {(name, fires) for name in alerts() for fires in (True, False)}


def test_every_alert_is_documented():
    assert manual.terms("monitoring.md", "Alerts") == list(alerts())


def test_the_alert_and_the_dashboard_mean_by_a_server_failure_what_the_gateway_does():
    source = source_path("Outcome.swift").read_text()
    names = dict(re.findall(r'case (\w+) = "(\w+)"', source))
    failures = {names[case] for case in re.findall(r"\.(\w+)", source.partition("var isServerFailure")[2])}

    pattern = re.search(r'outcome=~"(.*?)"', alerts()["SallyportServerFailures"])[1]

    assert {name for name in manual.terms("records.md", "Outcomes") if re.fullmatch(pattern, name)} == failures
    assert pattern in (REPOSITORY / "Deploy/grafana/dashboard.json").read_text()
