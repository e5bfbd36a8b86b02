"""The answers of `status`, `explain` and `update` as lines of text, which are not yet safe for a terminal."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import msgspec

from crawlstream.jobs.control import Change
from crawlstream.jobs.display import duration
from crawlstream.schemas.units import counted


def status_lines(status: Mapping[str, Any], hosts: int) -> Iterator[str]:
    reasons = ", ".join(f"{count:,} {reason}" for reason, count in status["reasons"].items())
    yield (
        f"{status['job']}: {status['state']}, {counted(status['pages'], 'page')}, {status['pending']:,} pending, "
        f"{status['unfetched']:,} unfetched"
        + (f" ({reasons})" if reasons else "")
        + (f", {counted(status['scheduled'], 'revisit')} scheduled" if status["scheduled"] else "")
    )
    if status["open_submissions"]:
        yield "  Seeds are being submitted. If that was cut off, run it again, or `submit --end-input`."
    for key, title in ("busiest", f"Busiest of {counted(status['domains'], 'domain')}"), ("sickest", "Sickest"):
        if status[key]:
            yield f"  {title}:"
        for host in status[key][:hosts]:
            line = (
                f"    {host['domain']}: {host['queued']:,} queued, {duration(host['delay'])} apart, "
                f"{duration(host['drain_seconds'])} to drain"
            )
            if host["trouble"]:
                line += f"; {host['trouble']}, {host['success']:.0%} succeed, {duration(host['latency'])} to answer"
            yield line


def explanation_lines(answer: Mapping[str, Any]) -> Iterator[str]:
    state = answer["state"]
    yield f"{answer['url']}: {state}" + (f" ({cause})" if (cause := answer["reason"] or answer["status"]) else "")
    if answer["detail"]:
        yield f"  Why: {answer['detail']}"
    if answer["at"]:
        yield f"  When: {answer['at']}"
    if answer["next_at"]:
        yield f"  {'Not before' if state == 'queued' else 'Next visit'}: {answer['next_at']}"
    if answer["depth"] is not None:
        yield f"  Depth: {answer['depth']}" + ("" if answer["depth"] or answer["parent"] else ", a seed")
    for number, url in enumerate(answer["path"]):
        yield f"  {'Which came from' if number else 'Found on'}: {url}"


def change_line(change: Change) -> str:
    before, after = change.before, change.after
    if change.option in ("extract", "rules"):  # as they are stored, they are too long to read
        return f"  {change.option}: {_names(before, before)} -> {_names(after, before)}"
    return f"  {change.option}: {_value(before)} -> {_value(after)}"


def _names(entries: Sequence[Any], before: Sequence[Any]) -> str:
    names = (f"{each.name or number}{'' if each in before else ' (new)'}" for number, each in enumerate(entries, 1))
    return ", ".join(names) or "none"


def _value(value: object) -> str:
    if value is None or value == ():
        return "none"
    return f"{value:.10g}" if isinstance(value, float) else msgspec.json.encode(value).decode()
