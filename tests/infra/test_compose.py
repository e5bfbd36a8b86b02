"""That the services of docker-compose.yml can find each other. infra/check-compose validates the file itself."""

import re
from pathlib import PurePath

from tests.infra.files import INFRA, dashboard, read_yaml, services
from tests.infra.settings import settings_of
from tests.support.processes import ROOT


def address_of(service):
    [port] = services()[service]["ports"]
    return f"{service}:{port.rpartition(':')[2]}"


def mounted(service, path):
    """The file of the repository that the service has at this path."""
    mounts = [volume.split(":")[:2] for volume in services()[service]["volumes"] if volume.startswith("./")]
    [found] = [ROOT / outer / PurePath(path).relative_to(inner) for outer, inner in mounts if path.startswith(inner)]
    assert found.exists()
    return found


def config_of(service):
    flags = dict(flag.split("=", 1) for flag in services()[service]["command"])
    return read_yaml(mounted(service, flags["--config.file"]))


def test_the_workers_settings_are_real_and_valid():
    in_image = dict(re.findall(r"(CRAWLSTREAM_\w+)=(\S+)", (INFRA / "Dockerfile").read_text()))
    settings = settings_of(in_image | services()["worker"]["environment"])
    assert f"worker:{settings.http[1]}" == address_of("worker")
    assert settings.brokers in services()["kafka"]["environment"]["KAFKA_ADVERTISED_LISTENERS"]


def test_ports_are_published_on_loopback_only():
    ports = [port for service in services().values() for port in service.get("ports", ())]
    assert {port.partition(":")[0] for port in ports} == {"127.0.0.1"}


def test_prometheus_finds_the_workers_and_alertmanager():
    config = config_of("prometheus")
    [discovery] = config["scrape_configs"][0]["dns_sd_configs"]
    assert [f"{name}:{discovery['port']}" for name in discovery["names"]] == [address_of("worker")]
    assert config["alerting"]["alertmanagers"] == [{"static_configs": [{"targets": [address_of("alertmanager")]}]}]
    assert "route" in config_of("alertmanager")


def test_grafana_finds_prometheus_and_the_dashboard():
    [source] = read_yaml(mounted("grafana", "/etc/grafana/provisioning/datasources/prometheus.yml"))["datasources"]
    assert source["url"] == f"http://{address_of('prometheus')}"
    assert source["jsonData"]["timeInterval"] == config_of("prometheus")["global"]["scrape_interval"]
    [provider] = read_yaml(mounted("grafana", "/etc/grafana/provisioning/dashboards/crawlstream.yml"))["providers"]
    home = mounted("grafana", services()["grafana"]["environment"]["GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"])
    assert home.parent == mounted("grafana", provider["options"]["path"])
    sources = {panel["datasource"]["uid"] for panel in dashboard()["panels"] if panel["type"] != "row"}
    assert sources == {"${source}"}
