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

FORMATS = "A .jsonl, .jsonl.gz, .csv, .parquet or .warc.gz file, or - for JSON Lines on standard output."


def _flags(*rows: tuple[str, str, str]) -> Callable[[F], F]:
    """Each row is a flag, what it takes and its help. `...` marks one that can be repeated."""

    def decorate(command: F) -> F:
        for flag, takes, text in reversed(rows):
            repeats = takes.endswith("...")
            option = click.option(flag, metavar=takes.rstrip(".") or None, multiple=repeats, default=None, help=text)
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
worker_flags = _flags(
    ("--http", "HOST:PORT", "The dashboard, /metrics and health checks. [127.0.0.1:6066, or a free port]"),
    ("--allow-networks", "CIDR,CIDR", "Networks that may be fetched although they are not public."),
    ("--nameservers", "IP,IP", "DNS servers to use. [the system's]"),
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
option_flags = _flags(
    ("--config", "FILE", "Job options in TOML. Flags override it."),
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
    options |= check_options(given, lambda key: "--" + key.replace("_", "-"))
    return name if flags.get("job") is None else job_name(flags["job"]), options
