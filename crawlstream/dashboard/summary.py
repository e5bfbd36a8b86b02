"""The jobs, hosts and counts of the whole cluster, as the API gives them."""

import heapq
from collections import Counter
from collections.abc import Mapping
from typing import Any

from crawlstream.agents.jobs.catalog import Catalog
from crawlstream.dashboard.rates import PageRates
from crawlstream.jobs.snapshot import StatusSnapshot
from crawlstream.jobs.status import describe_host, status_of
from crawlstream.schemas.control import TOP, HostReport
from crawlstream.schemas.jobs import JobSpec, Totals
from crawlstream.schemas.units import rfc3339

MOST_LISTED = 200  # jobs, and blocks


def summarize(catalog: Catalog, snapshot: StatusSnapshot, rates: PageRates, now: float) -> dict[str, Any]:
    """Returns the part of /api/cluster that is about jobs, domains and blocks."""
    jobs = [(spec, snapshot.totals.get(spec.id) or Totals(spec.id)) for spec in catalog.current.values()]
    listed = heapq.nlargest(MOST_LISTED, jobs, key=lambda job: (job[1].running, job[0].created))
    blocks = heapq.nlargest(MOST_LISTED, catalog.blocks.values(), key=lambda block: block.at)
    until, values = rates.history(now)
    statuses = Counter[int]()
    reasons = Counter[str]()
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
        "jobs": [_describe_job(catalog, spec, totals, rates.job_rate(spec.id, now)) for spec, totals in listed],
        # A stopped worker's last report stays on the topic, so jobs with nothing pending are left out.
        **_top_hosts({spec.id: spec.name for spec, totals in jobs if totals.pending}, snapshot),
        "blocks": [{"domain": block.domain, "since": rfc3339(block.at)} for block in blocks],
    }


def _describe_job(catalog: Catalog, spec: JobSpec, totals: Totals, rate: float) -> dict[str, Any]:
    status = status_of(spec, totals, catalog.state_of(spec), login_error=catalog.login_error_of(spec))
    done = totals.pages + totals.unfetched
    progress = done / max(1, done + totals.pending)
    if spec.options.max_pages:
        progress = max(progress, totals.pages / spec.options.max_pages)
    left_out = ("domains", "busiest", "sickest", "obstacles", "obstacle_hosts")
    return {key: value for key, value in status.items() if key not in left_out} | {
        "created": rfc3339(spec.created),
        "progress": min(1, int(progress * 10_000) / 10_000),
        "rate": rate,
        "statuses": _by_code(totals.statuses),
    }


def _top_hosts(job_names: Mapping[bytes, str], snapshot: StatusSnapshot) -> dict[str, Any]:
    """Returns the busiest and the sickest domains across these jobs."""
    busiest: list[tuple[HostReport, str]] = []
    sickest: list[tuple[HostReport, str]] = []
    for report in snapshot.reports.values():
        for job_report in report.jobs:
            if name := job_names.get(job_report.job):
                busiest += ((host, name) for host in job_report.busiest)
                sickest += ((host, name) for host in job_report.sickest)
    tops = {
        "busiest": heapq.nlargest(TOP, busiest, key=lambda pair: pair[0].queued),
        "sickest": heapq.nsmallest(TOP, sickest, key=lambda pair: pair[0].health()),
    }
    return {key: [describe_host(host) | {"job": name} for host, name in top] for key, top in tops.items()}


def _by_code(statuses: Mapping[int, int]) -> dict[str, int]:
    return {str(status): count for status, count in sorted(statuses.items())}
