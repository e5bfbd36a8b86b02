"""What the files of infra/ hold."""

import functools
import json

import yaml

from tests.infra.tools import run_tool
from tests.support.processes import ROOT

INFRA = ROOT / "infra"
RULE_FILES = [INFRA / "prometheus" / name for name in ("recording.yml", "alerts.yml")]


def read_yaml(path):
    return yaml.safe_load(path.read_text())


def rules(kind):
    """Those that have the key `record`, or `alert`."""
    groups = [group for path in RULE_FILES for group in read_yaml(path)["groups"]]
    return [rule for group in groups for rule in group["rules"] if kind in rule]


def dashboard():
    return json.loads((INFRA / "grafana/dashboards/crawlstream.json").read_text())


def services():
    return read_yaml(ROOT / "docker-compose.yml")["services"]


@functools.cache
def manifests():
    """As kustomize builds them, by kind."""
    built = list(yaml.safe_load_all(run_tool("kustomize", "build", INFRA / "kubernetes")))
    by_kind = {each["kind"]: each for each in built}
    assert len(by_kind) == len(built)
    return by_kind


def pod():
    return manifests()["StatefulSet"]["spec"]["template"]


def container():
    [worker] = pod()["spec"]["containers"]
    return worker
