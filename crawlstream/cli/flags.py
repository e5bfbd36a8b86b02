"""The flags that commands share, and reading them."""

from collections.abc import Callable, Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any, TypeVar

import click

from crawlstream.jobs.jobfile import read_job_file
from crawlstream.schemas.jobs import job_name
from crawlstream.schemas.options import JobOptions, check_options
from crawlstream.schemas.settings import Settings, read_settings

F = TypeVar("F", bound=Callable[..., Any])

_NAMED: dict[str, Callable[[Any], str]] = {
    "extract": lambda field: field.name,
    "headers": lambda pair: pair[0].lower(),
    "cookies": lambda pair: pair[0],
}
FORMATS = "A .jsonl, .jsonl.gz, .csv, .parquet or .warc.gz file, or - for JSON Lines on standard output."


def _flags(*rows: tuple[str, str, str]) -> Callable[[F], F]:
    """Each row is a flag, what it takes and its help. `...` marks one that can be repeated.

    A flag's other spellings follow it.
    """

    def decorate(command: F) -> F:
        for flag, takes, text in reversed(rows):
            repeats = takes.endswith("...")
            names = (flag,) if "/" in flag else (*flag.split(), flag.split()[0][2:].replace("-", "_"))
            option = click.option(*names, metavar=takes.rstrip(".") or None, multiple=repeats, default=None, help=text)
            command = option(command)
        return command

    return decorate


_STATE = ("--state", "DIR", "Where local data is kept. [.crawlstream]")
state_flag = _flags(_STATE)
kafka_flags = _flags(
    ("--brokers", "HOST:PORT", "Kafka's addresses. [the state folder's own broker, else 127.0.0.1:9092]"),
    ("--prefix", "NAME", "Starts the name of every topic and group. [crawl]"),
    _STATE,
    ("--kafka-config", "FILE", "SASL and TLS settings, as kcat reads them."),
)
topic_flags = _flags(
    ("--partitions", "N", "For topics that are created. [16; 4 for crawl]"),
    ("--replication", "N", "For topics that are created. [up to 3]"),
    ("--retention", "TIME", "How long new output topics keep records. [7d; forever on the local broker]"),
)
_FETCHING = (
    ("--allow-networks", "CIDR,CIDR", "Networks that may be fetched although they are not public."),
    ("--allow-proxies", "CIDR,CIDR", "Networks in which jobs may use proxies although they are not public."),
    ("--nameservers", "IP,IP", "DNS servers to use. [the system's]"),
    ("--secrets", "DIR", "A file for each secret that jobs may name, beside CRAWLSTREAM_SECRET_* variables."),
    ("--plugins", "MODULE:NAME", "Plugins to load, in order, with commas between them."),
    ("--plugin-timeout", "TIME", "For one call of a plugin. [5]"),
)
fetch_flags = _flags(*_FETCHING)
worker_flags = _flags(
    ("--http", "HOST:PORT", "The dashboard, /metrics and health checks. [127.0.0.1:6066, or a free port]"),
    *_FETCHING,
    ("--render-tabs", "N", "Most pages that a worker renders at once. [4]"),
    ("--redis-url", "URL", "Lets workers share --ip-delay, --max-rate and duplicates across domains."),
    ("--max-requests", "N", "Most open requests of a worker. [by its limit on files, up to 4,096]"),
    ("--log-format", "text|json", "Of the workers' logs. [text]"),
    ("--request-log", "FILE", "Append a JSON line for every request, robots.txt and retries included."),
    ("--trace-sample", "SHARE", "Send this share of traces by OTLP, from 0 to 1. It needs the otel extra. [0]"),
)
member_flags = _flags(
    ("--instance-id", "NAME", "Makes it a static member of the group."),
    ("--rack", "NAME", "Lets it read from a replica in the same rack."),
    ("--session-timeout", "TIME", "After this long in silence it loses its partitions. [10]"),
    ("--connect-timeout", "TIME", "How long to wait for Kafka at the start. [4]"),
    ("--watchdog", "TIME", "It ends itself when it is stuck for this long. [60]"),
)
_seed_flags = _flags(
    ("--seeds", "FILE", "Seeds as text, CSV, TSV or JSON Lines, gzipped or not. - is standard input."),
    ("--job", "NAME", "Dedup is per job. [derived from the seeds and options]"),
)
_RULES = (
    ("--config", "FILE", "Job options in TOML. Flags override it."),
    ("--extract", "NAME=CSS...", "The first match's text, or with CSS@attr an attribute, into `fields`. Repeatable."),
)
rule_flags = _flags(*_RULES)
option_flags = _flags(
    *_RULES,
    ("--scope", "SCOPE", "Follow links within the seed's host, domain or prefix, or to any site. [host]"),
    ("--include", "REGEX...", "Follow only URLs that match. Repeatable."),
    ("--exclude", "REGEX...", "Never follow URLs that match. Repeatable."),
    ("--ignore-params", "NAMES...", "Parameters that do not make a URL new; none, or default and more. [default]"),
    ("--max-depth", "N", "0 fetches just the seeds."),
    ("--max-pages", "N", "Exactly this many pages, if there are so many."),
    ("--max-pages-per-domain", "N", "The same, for each domain."),
    ("--delay", "TIME", "Least seconds between requests to one domain. [1]"),
    ("--concurrency", "N", "Most open requests to one domain. [4]"),
    ("--timeout", "TIME", "For a whole fetch. [60]"),
    ("--retries", "N", "Further tries after a passing failure. [3]"),
    ("--patience", "TIME", "How long to wait for a host that has gone down. [300]"),
    ("--max-body", "SIZE", "After decompression. More is cut and marked. [10MiB]"),
    ("--content-types", "TYPES...", "Read the bodies of these only, such as text/html,image/*. [any]"),
    ("--user-agent", "TEXT", "Its first word is the robots.txt token. [crawlstream/VERSION]"),
    ("--sitemaps/--no-sitemaps", "", "Follow the sitemaps that robots.txt names. [on]"),
    ("--verify-tls/--no-verify-tls", "", "Check certificates. [on]"),
    ("--keep", "PARTS", "Which bulky outputs are written, or none. [body,text,links]"),
    ("--ip-delay", "TIME", "Least seconds between requests to one server address. [0.1, or --delay if less]"),
    ("--max-rate", "N", "Most requests a second for the whole job."),
    ("--adaptive/--no-adaptive", "", "Lengthen the delay for a server that is slow or refuses. [on]"),
    ("--weights", "REGEX=N...", "Within a host, URLs with a higher weight go first; -100 to 100. Repeatable."),
    ("--revisit", "TIME", "Fetch pages again, at this interval or, while they do not change, longer ones."),
    ("--revisit-max", "TIME", "The longest interval. [16 times --revisit]"),
    ("--revisit-only", "sources", "Revisit only seeds, feeds and sitemaps."),
    ("--newer-than", "TIME", "Skip older sitemap and feed entries."),
    ("--forget-after", "TIME", "A URL counts as unseen again after this long."),
    ("--expire-after", "TIME", "Give up a URL that has been queued for this long."),
    ("--duplicates", "KIND", "Mark near or exact duplicates, or off. [auto: near if text is kept]"),
    ("--follow-duplicates/--no-follow-duplicates", "", "Follow the links of duplicates within a domain. [on]"),
    ("--traps/--no-traps", "", "Cut endless calendars, filters and the like. [on]"),
    ("--follow-links/--no-follow-links", "", "Follow a page's links, beside the URLs that rules yield. [on]"),
    (
        "--follow-actions/--no-follow-actions",
        "",
        "Follow links that look as if they change something, although the job has credentials. [off]",
    ),
    ("--headers --header -H", "'NAME: VALUE'...", "Sent with every request. A value may be secret:NAME. Repeatable."),
    ("--user-agents", "TEXT...", "Each URL gets one of these. Repeatable."),
    ("--cookies --cookie", "NAME=VALUE...", "For the seeds' sites. A value may be secret:NAME. Repeatable."),
    ("--basic-auth", "secret:NAME", "For the seeds' sites. The secret holds user:password."),
    ("--bearer-auth", "secret:NAME", "For the seeds' sites. The secret holds the token."),
    ("--crawler-id", "TEXT", "Sent as X-Crawler-Id."),
    ("--http2/--no-http2", "", "Use HTTP/2 with https servers that offer it. [off]"),
    ("--proxies --proxy", "[REGION=]URL...", "HTTP or SOCKS proxies to use in turn, or secret:NAME. Repeatable."),
    ("--proxy-region", "REGION", "Use only the proxies with this label."),
    ("--tls-profile", "BROWSER", "Shake hands as chrome, firefox or safari does. It needs the tls extra."),
    ("--render", "WHEN", "Run pages' scripts: never, auto or always. It needs the render extra. [never]"),
    ("--render-wait", "CSS", "A rendered page is done only once this matches."),
    ("--render-timeout", "TIME", "For rendering one page. [30]"),
)
json_flag = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def job_flags(command: F) -> F:
    return _seed_flags(option_flags(command))


def settings_of(flags: Mapping[str, Any]) -> Settings:
    return read_settings({field.name: flags.get(field.name) for field in fields(Settings)})


def job_of(flags: Mapping[str, Any]) -> tuple[str | None, dict[str, Any]]:
    """The job's name and those of its options that were given."""
    name, options = read_job_file(Path(flags["config"]).expanduser()) if flags["config"] else (None, {})
    given = {key: flags[key] for key in JobOptions.__struct_fields__ if flags.get(key) not in (None, ())}
    for key, value in check_options(given, lambda key: "--" + key.replace("_", "-")).items():
        if value and key in _NAMED:  # a flag takes the place of one of the file's entries, not of them all
            value = tuple({_NAMED[key](entry): entry for entry in (*options.get(key, ()), *value)}.values())
        options[key] = value
    return name if flags.get("job") is None else job_name(flags["job"]), options


def rules_of(flags: Mapping[str, Any]) -> dict[str, Any]:
    """Those of the options `extract` and `rules` that were given."""
    return {key: value for key, value in job_of(flags)[1].items() if key in ("extract", "rules")}
