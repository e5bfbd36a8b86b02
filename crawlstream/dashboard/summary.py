"""The jobs, hosts and counts of the whole cluster, as the API gives them."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Any

from crawlstream.agents.jobs.catalog import Catalog
from crawlstream.dashboard.rates import Rates
from crawlstream.jobs.snapshot import StatusSnapshot
from crawlstream.jobs.status import describe_host, status_of
from crawlstream.schemas.control import TOP, HostReport
from crawlstream.schemas.jobs import JobSpec, Totals
from crawlstream.schemas.units import rfc3339

MOST_LISTED = 200  # jobs, and blocks


def summarize(catalog: Catalog, latest: StatusSnapshot, rates: Rates, now: float) -> dict[str, Any]:
    jobs = [(spec, latest.totals.get(spec.id) or Totals(spec.id)) for spec in catalog.current.values()]
    listed = heapq.nlargest(MOST_LISTED, jobs, key=lambda job: (job[1].running, job[0].created))
    blocks = heapq.nlargest(MOST_LISTED, catalog.blocks.values(), key=lambda block: block.at)
    until, values = rates.history(now)
    statuses, reasons = Counter[int](), Counter[str]()
    for _, totals in jobs:
        statuses.update(totals.statuses)
        reasons.update(totals.reasons)
    return {
        "totals": {
            "jobs": len(jobs),
            "pages": sum(totals.pages for _, totals in jobs),
            "error_pages": sum(totals.errors for _, totals in jobs),
            "pending": sum(totals.pending for _, totals in jobs),
            "unfetched": reasons.total(),
            "blocks": len(catalog.blocks),
        },
        "rate": {"until": rfc3339(until), "values": values},
        "statuses": _by_code(statuses),
        "reasons": dict(reasons.most_common()),
        "jobs": [_job(catalog, spec, totals, rates.of(spec.id, now)) for spec, totals in listed],
        # A worker that has stopped leaves its last report.
        **_hosts({spec.id: spec.name for spec, totals in jobs if totals.pending}, latest),
        "blocks": [{"domain": block.domain, "since": rfc3339(block.at)} for block in blocks],
    }


def _job(catalog: Catalog, spec: JobSpec, totals: Totals, rate: float) -> dict[str, Any]:
    status = status_of(spec, totals, catalog.state_of(spec))
    done, most = totals.pages + totals.unfetched, spec.options.max_pages
    progress = max(done / max(1, done + totals.pending), totals.pages / most if most else 0)
    return {key: value for key, value in status.items() if key not in ("domains", "busiest", "sickest")} | {
        "created": rfc3339(spec.created),
        "progress": min(1, int(progress * 10_000) / 10_000),
        "rate": rate,
        "statuses": _by_code(totals.statuses),
    }


def _hosts(names: Mapping[bytes, str], latest: StatusSnapshot) -> dict[str, Any]:
    found: defaultdict[str, list[tuple[HostReport, str]]] = defaultdict(list)
    for report in latest.reports.values():
        for part in report.jobs:
            if name := names.get(part.job):
                found["busiest"] += ((host, name) for host in part.busiest)
                found["sickest"] += ((host, name) for host in part.sickest)
    tops = {
        "busiest": heapq.nlargest(TOP, found["busiest"], key=lambda each: each[0].queued),
        "sickest": heapq.nsmallest(TOP, found["sickest"], key=lambda each: each[0].health()),
    }
    return {key: [describe_host(host) | {"job": name} for host, name in top] for key, top in tops.items()}


def _by_code(statuses: Mapping[int, int]) -> dict[str, int]:
    return {str(status): count for status, count in sorted(statuses.items())}
