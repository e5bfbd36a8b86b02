"""A real Prometheus on a free loopback port, with the rules of infra/."""

import time

import httpx
import yaml

from crawlstream.local.node import HOST, free_ports
from tests.infra.files import INFRA, RULE_FILES, read_yaml
from tests.infra.tools import find_tool
from tests.support.processes import Process, until


class Prometheus(Process):
    """It scrapes only `targets`, and sends its alerts nowhere."""

    def __init__(self, folder, targets):
        [scrape] = read_yaml(INFRA / "prometheus/prometheus.yml")["scrape_configs"]
        self.job = scrape["job_name"]
        config = {
            "global": {"scrape_interval": "500ms", "evaluation_interval": "500ms"},
            "rule_files": list(map(str, RULE_FILES)),
            "scrape_configs": [{"job_name": self.job, "static_configs": [{"targets": targets}]}],
        }
        (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
        address = f"{HOST}:{free_ports(1)[0]}"
        self._client = httpx.Client(base_url=f"http://{address}/api/v1", trust_env=False, timeout=60)
        flags = ["--config.file=prometheus.yml", "--storage.tsdb.path=data", f"--web.listen-address={address}"]
        flags.append("--scrape.discovery-reload-interval=100ms")
        super().__init__([find_tool("prometheus"), *flags], folder / "prometheus.log")
        self.wait_for("Server is ready to receive web requests")

    def __exit__(self, *_):
        self._client.close()
        self.kill()

    def get(self, path, **parameters):
        answer = self._client.get(path, params=parameters).json()
        assert answer["status"] == "success", (parameters, answer)
        return answer["data"]

    def values(self, query):
        """Those that are numbers."""
        found = [sample["value"][1] for sample in self.get("query", query=query)["result"]]
        return [float(value) for value in found if value != "NaN"]

    def expect(self, query, check=bool):
        """The query's values, once they pass the check or equal it. A busy machine can miss a scrape."""

        def passing():
            values = self.values(query)
            passed = check(values) if callable(check) else values == check
            return values if passed else time.sleep(0.2)

        return until(passing, lambda: f"{query}, which gives {self.values(query)}", timeout=45)
