"""A worker's metrics and request log, as an operator's tools read them."""

import contextlib
import http.client
import json

from prometheus_client.parser import text_string_to_metric_families

from tests.support.processes import until


def scrape(worker):
    """Values by name, without the prefix. A label's value follows a colon: `responses_total:2xx`."""
    port = int(worker.wait_for(r"Health checks are at http://127.0.0.1:(\d+)")[1])
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=30)) as connection:
        connection.request("GET", "/metrics")
        families = text_string_to_metric_families(connection.getresponse().read().decode())
    samples = [sample for family in families for sample in family.samples]
    return {":".join([each.name.removeprefix("crawlstream_"), *each.labels.values()]): each.value for each in samples}


def scrape_until(worker, condition):
    """Returns the first scrape that meets it."""
    scrapes = []

    def met():
        scrapes[:] = [scrape(worker)]
        return condition(scrapes[0])

    until(met, lambda: f"other metrics than {labelled(scrapes[0], '')}\n{worker.log[-3000:]}", timeout=40)
    return scrapes[0]


def labelled(metrics, start):
    """Those that are not 0."""
    found = {name: value for name, value in metrics.items() if name.startswith(start) and "_bucket" not in name}
    return {name.removeprefix(start): value for name, value in found.items() if value}


def logged(path, job, event):
    lines = map(json.loads, path.read_bytes().split(b"\n")[:-1])
    return [line for line in lines if (line["job"], line["event"]) == (job, event)]
