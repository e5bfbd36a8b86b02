"""The rules and their routing, by Prometheus's and Alertmanager's own tools."""

import re

import pytest

from tests.infra.files import INFRA, RULE_FILES, read_yaml, rules
from tests.infra.tools import run_tool
from tests.support.processes import ROOT

CASES = ROOT / "tests/infra/rule-cases.yml"
ROUTING = INFRA / "alertmanager/alertmanager.yml"


def test_prometheus_takes_its_config_with_every_rule_file():
    said = run_tool("promtool", "check", "config", "--lint-fatal", INFRA / "prometheus/prometheus.yml")
    assert all(path.name in said for path in RULE_FILES)


def test_alerts_fire_when_they_should_and_only_then():
    run_tool("promtool", "test", "rules", CASES)


def test_every_alert_fires_in_some_case():
    checks = [check for case in read_yaml(CASES)["tests"] for check in case.get("alert_rule_test", ())]
    fired = {(check["alertname"], alert["exp_labels"]["severity"]) for check in checks for alert in check["exp_alerts"]}
    assert fired == {(rule["alert"], rule["labels"]["severity"]) for rule in rules("alert")}


def test_every_alert_links_to_its_own_section_of_the_manual():
    sections = re.findall(r"^### (Crawlstream\w+)$", (ROOT / "docs/operations.md").read_text(), re.MULTILINE)
    links = {(rule["alert"], rule["annotations"]["runbook"]) for rule in rules("alert")}
    assert links == {(name, f"docs/operations.md#{name.lower()}") for name in sections}


def test_alertmanager_takes_its_config_which_sends_nothing_anywhere():
    run_tool("amtool", "check-config", ROUTING)
    assert read_yaml(ROUTING)["receivers"] == [{"name": "page"}, {"name": "ticket"}]


@pytest.mark.parametrize(("severity", "receiver"), [("critical", "page"), ("warning", "ticket"), ("other", "ticket")])
def test_alerts_are_routed_by_severity(severity, receiver):
    labels = ["alertname=CrawlstreamSuccessLow", f"severity={severity}"]
    assert run_tool("amtool", "config", "routes", "test", f"--config.file={ROUTING}", *labels).split() == [receiver]


def test_inhibitions_name_real_alerts():
    named = set(re.findall(r"Crawlstream\w+", ROUTING.read_text()))
    assert named and named <= {rule["alert"] for rule in rules("alert")}
